"""Whether a job runs in a provisioned environment, or in what its device or kit has."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator import registry
from orchestrator.devices.facts import runs_the_agent
from orchestrator.devices.provision.packages import CannotProvision
from orchestrator.devices.tools import Tools
from orchestrator.errors import JobError, NotApplicable
from orchestrator.results.types import Facts
from orchestrator.spec.inventory import DeviceSpec

# With one of these set, a job may find a Python or a module that the device's facts do not show.
_STEERS_PYTHON = re.compile("PYTHON(PATH|HOME|USERBASE)|PATH|HOME")


@dataclass(frozen=True)
class Wanted:
    """What a runtime says about one job when it asks for an environment."""

    runtime: str
    otherwise: str = ""  # This tells the user what else would let the job run.
    in_kit: bool = False  # The job's files hold a program that can run it.
    beyond_it: str = ""  # If the job asks for what an environment cannot do, this says so, and which kit can.


@dataclass(frozen=True)
class Chooser:
    spec: DeviceSpec
    facts: Facts
    tools: Tools
    variables: Sequence[str]  # These are the names that the kit, the device and the job set.

    def needs_one(self, wanted: Wanted) -> bool:
        if wanted.runtime not in registry.device_packages():
            return False
        if self.spec.provision == "always" and not wanted.beyond_it:
            return True
        return not (self.spec.provision == "never" or wanted.in_kit or self._has_own(wanted.runtime))

    def environment_for(self, wanted: Wanted, fetch: Callable[[str], Path]) -> Path | None:
        """`fetch` gives a runtime's environment for this device. None leaves the job to the device or its kit."""
        if not self.needs_one(wanted):
            return None
        if wanted.beyond_it:
            raise self._refusal(wanted, wanted.beyond_it)
        try:
            return fetch(wanted.runtime)
        except CannotProvision as error:
            raise self._refusal(wanted, f"orch cannot bring it: {error.message}. {error.fix}") from error

    def _refusal(self, wanted: Wanted, fix: str) -> JobError:
        if self.spec.provision == "always" and not wanted.beyond_it:
            problem = f"the device has 'provision: always', and {wanted.runtime} cannot be provisioned"
            return NotApplicable("not-applicable", problem, fix)
        if runs_the_agent(self.facts):
            packages = registry.device_packages()[wanted.runtime]
            wheel = packages.wheels[0].partition("==")[0]
            fix = f"Install {wheel} on the device, or name another Python in the device's 'python'. {fix}"
            return JobError("missing-library", f"the device's Python has no {packages.module}", fix)
        problem = "the job needs Python 3.7 or later, and the device has none"
        otherwise = "" if wanted.beyond_it else wanted.otherwise
        return NotApplicable("not-applicable", problem, f"{fix} {otherwise}".strip())

    def _has_own(self, runtime: str) -> bool:
        if self.spec.portable_python:
            return True
        if not runs_the_agent(self.facts):
            return bool(self.spec.python)  # A Python that is named but does not start is a mistake to report.
        module = registry.device_packages()[runtime].module
        return module in self.tools.python_modules or any(map(_STEERS_PYTHON.fullmatch, self.variables))

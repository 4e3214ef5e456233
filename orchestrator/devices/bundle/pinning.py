"""Pinning a job to cores and locking clocks. Both are read back: a setting that did not take fails the job."""

from __future__ import annotations

import re

from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE, Inline
from orchestrator.errors import JobError
from orchestrator.results.types import Result
from orchestrator.spec.playbook import JobSpec

LOCK_CLOCKS = f"{PRIVATE}/lock-clocks"


def pin(bundle: Bundle, spec: JobSpec) -> None:
    if spec.cores:  # The launch script pins itself, and all that it starts inherits that.
        pinning = (
            f"taskset -p {_mask(spec.cores):x} $$ >/dev/null; grep '^Cpus_allowed' /proc/$$/status >{OUT}/cores.log"
        )
        bundle.command = f"{pinning}\n{bundle.command}"
    if spec.lock_clocks:  # The supervisor locks them, because it outlives both the job and the host.
        bundle.files[LOCK_CLOCKS] = Inline(b"")


def check_pinning(spec: JobSpec, launch: LaunchFiles, result: Result) -> None:
    evidence = result.evidence.thermal
    if spec.cores:
        read = dict(re.findall(r"^Cpus_allowed(\w*):\s*([\da-f,-]+)$", launch.text("cores.log"), re.MULTILINE))
        evidence.cores = read.get("_list")
        if read.get("", "").replace(",", "").lstrip("0") != f"{_mask(spec.cores):x}":
            problem = f"the job was not pinned to cores {spec.cores}: it could use {evidence.cores or 'any'}"
            raise JobError(
                "bad-setting", problem, "Check that the device has taskset, and that those cores are online."
            )
    if spec.lock_clocks:
        evidence.clocks = dict(re.findall(r"^(\S+) (\S+)$", launch.text("clocks.log"), re.MULTILINE))
        free = [name for name, governor in evidence.clocks.items() if governor != "performance"]
        if len(free) == len(evidence.clocks):
            why = "its governors cannot be changed" if free else "it has no frequency governors"
            fix = "Log in as root (`adb root`), set the device's 'sudo_password_env', or remove 'lock_clocks'."
            raise JobError("bad-setting", f"the device's clocks were not locked: {why}", fix)
        if free:
            result.warnings.append(f"these clocks could not be locked: {', '.join(free)}")


def _mask(cores: list[int]) -> int:
    return sum(1 << core for core in set(cores))

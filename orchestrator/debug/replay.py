"""Putting a stored job back on a device, to watch it run or to get a prompt in its folder."""

from __future__ import annotations

import os
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shlex import quote

from orchestrator import registry
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE, File, Inline, gather
from orchestrator.devices.bundle.pinning import LOCK_CLOCKS
from orchestrator.devices.bundle.recipe import Recipe, load_recipe
from orchestrator.devices.bundle.secret_env import Secrets, loading
from orchestrator.devices.facts import python_of
from orchestrator.devices.provision.choice import Chooser, Wanted
from orchestrator.devices.provision.platforms import platform_of
from orchestrator.devices.shell import quote_path, script
from orchestrator.errors import DeviceError, JobError
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.results.store import Store
from orchestrator.results.types import Result, Run
from orchestrator.runtimes.agent import ENVIRONMENT, PUSHED_PYTHON
from orchestrator.spec.document import Map, Place
from orchestrator.spec.inventory import Device
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.session import Session
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.lookup import device_at, find_device
from orchestrator.sweep.settings import Settings
from orchestrator.transports.base import Sink

REPLAY = f"sh {PRIVATE}/replay.sh"


@dataclass(frozen=True)
class StoredJob:
    run: Run
    result: Result
    recipe: Recipe
    added_env: Mapping[str, str]

    @classmethod
    def load(
        cls, store: Store, run: Run, result: Result, files: Sequence[Path], env: Mapping[str, object]
    ) -> StoredJob:
        """`files` and `env` are added to the stored ones, to try a fix."""
        recipe = load_recipe(Path(result.artifacts), store.kept_files)
        extra = JobSpec.parse(Map(Place("arguments"), {"files": list(files), "env": dict(env)}), Path())
        recipe.bundle.files |= {**gather(extra.files), f"{PRIVATE}/replay.sh": Inline(script("replay.sh"))}
        recipe.bundle.env += extra.env.items()
        return cls(run, result, recipe, extra.env)

    def device(self, name: str | None, inventory: Path | None) -> Device:
        """By default the one that ran it, as its inventory describes it now."""
        if inventory is None and self.run.inventory and Path(self.run.inventory).exists():
            inventory = Path(self.run.inventory)
        if inventory is None and name in (None, self.result.device):
            return device_at(self.recipe.device["url"], self.recipe.device)
        return find_device(name or self.result.device, inventory)

    def read_secrets(self) -> Secrets:
        """From the environment as it is now, unless `--env` gave one."""
        return Secrets.read(self.recipe.bundle.secret_env, {**os.environ, **self.added_env})

    def bundle_for(self, device: Device, has_python: bool) -> Bundle:
        bundle = self.recipe.bundle
        if str(device.spec.url) == self.recipe.device["url"] or bundle.python.startswith(PRIVATE):
            return bundle
        return replace(bundle, python=quote_path(python_of(device.spec)) if bundle.python and has_python else "")


def replay(job: StoredJob, device: Device, store: Store, observer: Observer, wait: float, show: Sink) -> int:
    """Returns the job's exit status. Nothing is stored."""
    with _staged(job, device, store, observer, wait) as (session, folder):
        timeout = job.result.settings["timeout"]
        # `stop` ends any child that the job left behind, which would hold the link open.
        command = f"{_enter(folder)} && {{ {REPLAY}; echo $? >{PRIVATE}/ended; sh {PRIVATE}/supervisor.sh stop; }}"
        command += f' 2>&1 </dev/null; exit "$(cat {PRIVATE}/ended || echo 1)"'
        locks = LOCK_CLOCKS in job.recipe.bundle.files
        locked = session.clocks.locked(f"{folder}/{PRIVATE}/ended", timeout) if locks else nullcontext()
        deadline = time.monotonic() + timeout
        try:
            with locked, session.workspace.state.mask.stream(show) as masked:
                return session.link.run(command, stdout=masked, timeout=timeout, is_job=True).status
        except DeviceError as error:
            if time.monotonic() < deadline:
                raise
            problem = f"the job was still running at its timeout of {timeout:g} s"
            raise JobError("timeout", problem, "Run it from `orch shell`, which sets no deadline.") from error


def open_shell(job: StoredJob, device: Device, store: Store, observer: Observer, wait: float) -> None:
    with _staged(job, device, store, observer, wait) as (session, folder):
        session.link.interact(f"{_enter(folder)} && exec sh {PRIVATE}/shell.sh")


@contextmanager
def _staged(
    job: StoredJob, device: Device, store: Store, observer: Observer, wait: float
) -> Iterator[tuple[Session, str]]:
    """Gives the path of the job's folder. The device is leased meanwhile."""
    device.spec.require_within_reach()
    run_id = f"replay-{secrets.token_hex(4)}"
    context = Context(run_id, store, observer, Toolchains({}, print), Settings(wait=wait), job.read_secrets())
    session = Session(device, context)
    try:
        session.take_lease()
        bundle = job.bundle_for(device, has_python=session.facts.python is not None)
        bundle = _provisioned_anew(job, bundle, device, session)
        shell = Inline(
            (loading(bundle) + _prompt(bundle).launch_script(session.facts.os)).encode(errors="surrogateescape")
        )
        files = {**bundle.files, f"{PRIVATE}/shell.sh": shell}
        folder = session.workspace.stage(replace(bundle, files=files), lambda *_: None)
        yield session, folder.path
    finally:
        session.close(tidy=True)


def _enter(folder: str) -> str:
    return f"cd {quote(folder)} && sh {PRIVATE}/copy.sh"


def _provisioned_anew(job: StoredJob, bundle: Bundle, device: Device, session: Session) -> Bundle:
    """The stored environment serves its own platform. Another device gets today's, if it needs one."""
    result = job.result
    packages = registry.device_packages().get(result.runtime)
    if packages is None or bundle.programs or str(device.spec.url) == job.recipe.device["url"]:
        return bundle
    if result.environment == "provisioned":
        if result.versions.get("platform") == platform_of(session.facts, session.tools.machine).name:
            return bundle
        files = {name: entry for name, entry in bundle.files.items() if name != ENVIRONMENT}
        bundle = replace(bundle, files=files, python=quote_path(python_of(device.spec)))
    elif bundle.python == PUSHED_PYTHON or not (packages.device_libraries or result.verdict.placement == "cpu"):
        return bundle  # It has a Python of its own, or it may need more than the CPU that an environment would give it.
    chooser = Chooser(device.spec, session.facts, session.tools, [name for name, _ in bundle.env])
    fetch = partial(session.environment, on_step=lambda _: None)
    if environment := chooser.environment_for(Wanted(result.runtime, ""), fetch):
        files = {**bundle.files, ENVIRONMENT: File(environment, unpack=True)}
        return replace(bundle, files=files, python=PUSHED_PYTHON)
    return bundle


def _prompt(bundle: Bundle) -> Bundle:
    """The same variables, with a prompt in place of the command."""
    greeting = (
        f"The job's command is:\n\n{bundle.command}\n\nRun it with: {REPLAY}\nThe folder is removed when you exit."
    )
    lines = [
        f"greeting={quote(greeting)}",
        'printf "%s\\n" "$greeting" 2>/dev/null || echo "$greeting"',
        f"mkdir -p {PRIVATE}/out",
        'export ORCH_LAUNCH=1 ORCH_MARK="${PWD##*/}"',
    ]
    return replace(bundle, command="\n".join([*lines, "exec sh -i"]))

"""Fetching environments ahead of a run, and pushing them to devices."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from orchestrator import registry
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import File
from orchestrator.devices.provision.environments import Environments
from orchestrator.devices.provision.packages import CannotProvision
from orchestrator.devices.provision.platforms import PLATFORMS
from orchestrator.errors import InputError, JobError, suggest
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.results.store import Store
from orchestrator.results.types import Failure, Provisioned
from orchestrator.runtimes.agent import ENVIRONMENT
from orchestrator.spec.inventory import Device
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.session import Session
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.settings import Settings


class Provisioning:
    """What cannot be done is an entry with an `error`, and stops nothing else."""

    def __init__(self, runtime: str | None, platform: str | None, observer: Observer) -> None:
        packages = registry.device_packages()
        if runtime is not None and runtime not in packages:
            raise InputError(f"'{runtime}' is not a runtime that orch can provision", suggest(runtime, packages))
        if platform is not None and platform not in PLATFORMS:
            raise InputError(f"unknown platform '{platform}'", f"Choose from: {', '.join(PLATFORMS)}.")
        self._platform = platform
        self._observer = observer
        self._environments = Environments()
        # Each takes 100 MB, so another runtime is wanted only if it is named, or a device has its NPU's library.
        self._runtimes = [runtime or _usual_runtime()]
        self._if_they_suit = [] if runtime else [name for name, one in packages.items() if one.device_libraries]

    def fetch(self) -> list[Provisioned]:
        entries = []
        for runtime in self._runtimes:
            usual = [name for name in registry.device_packages()[runtime].platforms if PLATFORMS[name].conda]
            for platform in [self._platform] if self._platform else usual:
                entries.append(Provisioned(runtime=runtime, platform=platform))
                try:
                    self._fetch(entries[-1], platform)
                except JobError as error:
                    entries[-1].error = Failure.of(error)
        return entries

    def push(self, device: Device, store: Store, wait: float) -> list[Provisioned]:
        """The device's `setup` and `teardown` are for jobs, so they do not run."""
        device = replace(device, spec=device.spec.model_copy(update={"setup": [], "teardown": []}))
        run_id = f"provision-{secrets.token_hex(3)}"
        context = Context(run_id, store, self._observer, Toolchains({}, print), Settings(wait=wait))
        try:
            device.spec.require_within_reach()
            session = Session(device, context)
        except JobError as error:
            return [Provisioned(runtime=one, device=device.name, error=Failure.of(error)) for one in self._runtimes]
        try:
            return [self._push(runtime, device, session) for runtime in self._runtimes_for(session)]
        finally:
            session.close(tidy=True)

    def _runtimes_for(self, session: Session) -> Sequence[str]:
        runtimes = list(self._runtimes)
        for runtime in self._if_they_suit:
            with suppress(JobError):
                session.fitness.platform_for(runtime)
                runtimes.append(runtime)
        return runtimes

    def _push(self, runtime: str, device: Device, session: Session) -> Provisioned:
        entry = Provisioned(runtime=runtime, device=device.name)
        try:
            session.tools.require_essentials()
            entry.platform = session.fitness.platform_for(runtime).name
            if self._platform not in (None, entry.platform):
                raise CannotProvision(f"the device is {entry.platform}, not {self._platform}", "Leave --platform out.")
            bundle = Bundle("", {ENVIRONMENT: File(self._fetch(entry, entry.platform), unpack=True)})
            session.take_lease()
            session.workspace.stage(bundle, lambda sent, _: setattr(entry, "bytes_pushed", sent)).release()
        except JobError as error:
            entry.error = Failure.of(error)
        return entry

    def _fetch(self, entry: Provisioned, platform: str) -> Path:
        notify = partial(self._observer.notice, entry.device or platform)
        on_step = cache(notify)  # A step that takes long reports itself again and again.
        archive = self._environments.archive(entry.runtime, platform, notify, on_step)
        entry.size = archive.stat().st_size
        return archive


def _usual_runtime() -> str:
    """That of the format which a file is taken to have when its name does not tell."""
    return next(one.runtime for one in registry.formats().values() if any(reader.is_default for reader in one.readers))

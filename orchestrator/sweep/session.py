"""One open link to a device, and what has been learnt over it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from orchestrator.devices.bundle import Bundle
from orchestrator.devices.facts import read_facts
from orchestrator.devices.files import File, fingerprint
from orchestrator.devices.link import connect
from orchestrator.devices.preflight import Preflight
from orchestrator.devices.workspace import Workspace
from orchestrator.errors import DeviceError
from orchestrator.hostcache import cache_root, cached, key_of, sha256_of
from orchestrator.runtimes.base import Probe
from orchestrator.spec.inventory import Device
from orchestrator.sweep.cooling import Cooling

PROBE_S = 60


class Session:
    def __init__(self, device: Device, notify: Callable[[str], None], *, verify: bool) -> None:
        self._connect = partial(connect, device.spec, notify)
        self.transport = self._connect()
        try:
            self.facts = read_facts(self.transport, device.spec)
        except DeviceError:
            self.transport.close()
            raise
        self.workspace = Workspace(self.transport, self.facts, verify=verify)
        self.preflight = Preflight(self.transport, self.facts)
        self.cooling = Cooling(self.workspace)
        self._probed: dict[str, str] = {}

    def probe(self, probe: Probe, bundle: Bundle, stage: Callable[[Bundle], object]) -> str:
        """What one of the bundle's programs prints. A binary is asked once for good; a wrapper, once for each link."""
        program = bundle.files[probe.program]
        if isinstance(program, File) and _is_binary(program.source):
            key = key_of(sha256_of(program.source), probe.argument)
            if (cache_root() / "probes" / key).is_dir():
                return (cache_root() / "probes" / key / "stdout").read_text(encoding="utf-8")
            if printed := self._ask(probe, bundle, stage):  # one that could not start prints nothing on stdout
                cached("probes", key, lambda folder: (folder / "stdout").write_text(printed, encoding="utf-8"))
            return printed
        key = key_of(fingerprint({probe.program: program}), probe.argument)
        if key not in self._probed:
            self._probed[key] = self._ask(probe, bundle, stage)
        return self._probed[key]

    def _ask(self, probe: Probe, bundle: Bundle, stage: Callable[[Bundle], object]) -> str:
        stage(replace(bundle, command=f"exec ./{probe.program} {probe.argument}"))
        with tempfile.TemporaryDirectory() as folder:
            return self.workspace.launch(1, PROBE_S, Path(folder)).stdout

    def reconnect(self) -> None:
        """The workspace lives on, since it knows what the broken link left running."""
        self.transport.close()
        self.transport = self.workspace.transport = self._connect()
        self.preflight = Preflight(self.transport, self.facts)

    def close(self) -> None:
        with suppress(DeviceError):
            self.workspace.close()
        self.transport.close()


def _is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" in file.read(64)

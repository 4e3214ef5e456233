"""Asking a kit's program what it can do."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from orchestrator.devices.bundle import Bundle
from orchestrator.devices.files import File, fingerprint
from orchestrator.devices.workspace import Workspace
from orchestrator.hostcache import cache_root, cached, key_of
from orchestrator.runtimes.base import Probe

PROBE_S = 60


class Probes:
    """A binary is asked once for good. A wrapper script may start anything, so it is asked once in each run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._answers: dict[str, str] = {}

    def answer(self, probe: Probe, bundle: Bundle, stage: Callable[[Bundle], object]) -> str:
        program = bundle.files[probe.program]
        key = key_of(fingerprint({probe.program: program}), probe.argument)
        lasting = isinstance(program, File) and _is_binary(program.source)
        if lasting and (stored := cache_root() / "probes" / key).is_dir():
            return (stored / "stdout").read_text(encoding="utf-8")
        if key not in self._answers:
            asking = replace(bundle, command=f"exec ./{probe.program} {probe.argument}")
            self._answers[key] = self.output_of(asking, stage)
        if lasting and self._answers[key]:  # one that could not start printed nothing on stdout
            cached("probes", key, lambda folder: (folder / "stdout").write_text(self._answers[key], encoding="utf-8"))
        return self._answers[key]

    def output_of(self, bundle: Bundle, stage: Callable[[Bundle], object]) -> str:
        stage(bundle)
        with tempfile.TemporaryDirectory() as folder:
            return self._workspace.launch(1, PROBE_S, Path(folder)).stdout


def _is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" in file.read(64)

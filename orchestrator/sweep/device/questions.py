"""Putting a runtime's question to a device, and remembering the answer where it cannot change."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path

from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import File, fingerprint
from orchestrator.devices.remote.job_folder import JobFolder
from orchestrator.host.cache import cache_root, cached, key_of
from orchestrator.runtimes.base import Question

ANSWER_S = 60


class Questions:
    """A binary is asked once for good. A wrapper script may start anything, so it is asked once in each run."""

    def __init__(self) -> None:
        self._answers: dict[str, str] = {}

    def answer(self, question: Question, bundle: Bundle, stage: Callable[[Bundle], JobFolder]) -> str:
        """`bundle` runs the question's command."""
        if question.program is None:
            return _output_of(stage(bundle))
        program = bundle.files[question.program]
        key = key_of(fingerprint({question.program: program}), question.command)
        lasting = isinstance(program, File) and _is_binary(program.source)
        if lasting and (stored := cache_root() / "probes" / key).is_dir():
            return (stored / "stdout").read_text(encoding="utf-8")
        if key not in self._answers:
            self._answers[key] = _output_of(stage(bundle))
        if lasting and self._answers[key]:  # A program that could not start printed nothing, and may start later.
            cached("probes", key, lambda folder: (folder / "stdout").write_text(self._answers[key], encoding="utf-8"))
        return self._answers[key]


def _output_of(folder: JobFolder) -> str:
    try:
        with tempfile.TemporaryDirectory() as artifacts:
            return folder.launch(1, ANSWER_S, Path(artifacts)).stdout
    finally:
        folder.release()


def _is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" in file.read(64)

"""The jobs that a run set out to do. The note stays until the run finishes, so a cut run can name what it missed."""

from __future__ import annotations

import json
from collections.abc import Container, Mapping
from pathlib import Path

from orchestrator.results.types import Identity, PlannedJob

_NOTE = ".planned.json"


def note_planned(run_folder: Path, jobs: Mapping[int, Identity]) -> None:
    """`jobs` are by their position in the run."""
    (run_folder / _NOTE).write_text(json.dumps(list(jobs.items())))


def forget_planned(run_folder: Path) -> None:
    (run_folder / _NOTE).unlink(missing_ok=True)


def not_run(run_folder: Path, finished: Container[int]) -> list[PlannedJob]:
    try:
        jobs = json.loads((run_folder / _NOTE).read_text())
    except (OSError, ValueError):  # The first release kept no note, and a power loss can cut one short.
        return []
    return [
        PlannedJob(device=device, job=job, params=json.loads(params))
        for position, (device, job, params) in jobs
        if position not in finished
    ]

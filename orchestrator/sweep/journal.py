"""A note, among a task's artefacts, of the job that it has on a device. A resumed run adopts that job."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from orchestrator.devices.bundle import recipe

_NAME = ".in-progress"


def write(artifacts: Path, position: int, device: str, job: str, answer: str | None = None) -> None:
    (artifacts / _NAME).write_text(json.dumps({"position": position, "device": device, "job": job, "probed": answer}))


def job_in(artifacts: Path) -> str | None:
    job = _read(artifacts / _NAME).get("job")
    return job if isinstance(job, str) else None


def answer_in(artifacts: Path) -> str | None:
    """What the device answered before the job was staged. Asking it again would run beside that job."""
    answer = _read(artifacts / _NAME).get("probed")
    return answer if isinstance(answer, str) else None


def devices_at_work(run_folder: Path) -> dict[object, object]:
    """Each unfinished task's device, by the task's position."""
    return {note.get("position"): note.get("device") for note in _notes(run_folder)}


def jobs_at_work(run_folder: Path) -> list[str]:
    return [str(note.get("job")) for note in _notes(run_folder)]


def erase(artifacts: Path) -> None:
    (artifacts / _NAME).unlink(missing_ok=True)


def set_aside(artifacts: Path) -> None:
    """Move a try's files into `attempt-N`, to make room for the next."""
    erase(artifacts)
    earlier = list(artifacts.glob("attempt-*"))
    for path in set(artifacts.iterdir()) - {*earlier, artifacts / recipe.NAME}:
        aside = artifacts / f"attempt-{len(earlier) + 1}"
        aside.mkdir(exist_ok=True)
        path.rename(aside / path.name)


def _notes(run_folder: Path) -> list[dict[str, object]]:
    return [_read(path) for path in run_folder.glob(f"*/{_NAME}")]


def _read(path: Path) -> dict[str, object]:
    with suppress(OSError, ValueError):  # The note may be absent, or cut short by a power loss.
        return dict(json.loads(path.read_text()))
    return {}

"""A note, among a task's artefacts, of the job that it has on a device. A resumed run adopts that job."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path

from orchestrator.devices.bundle import recipe

_NAME = ".in-progress"
_LAUNCH = re.compile(r"launch-\d+")  # Nothing that a job collects can have this name at the top of its artefacts.
_RAW_OUTPUT = re.compile(r"(\w+_output|output-)\d+\.(bin|txt|npy)")
_ATTEMPT = re.compile(r"attempt-(\d+)")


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


def drop_raw_outputs(artifacts: Path) -> None:
    """The tensors that a launch brought back are kept only for as long as a resumed run may read them again."""
    for path in artifacts.glob("launch-*/*"):
        if _LAUNCH.fullmatch(path.parent.name) and _RAW_OUTPUT.fullmatch(path.name) and path.is_file():
            path.unlink()


def set_aside(artifacts: Path) -> None:
    """Move a try's files into `attempt-N`, to make room for the next."""
    erase(artifacts)
    drop_raw_outputs(artifacts)
    for unfinished in artifacts.glob(".launch-*.part"):  # A killed run left it, for a job that has since gone.
        unfinished.unlink()
    paths = set(artifacts.iterdir()) - {artifacts / recipe.NAME}
    earlier = {path: int(named[1]) for path in paths if (named := _ATTEMPT.fullmatch(path.name))}
    aside = artifacts / f"attempt-{max(earlier.values(), default=0) + 1}"
    for path in paths - earlier.keys():
        aside.mkdir(exist_ok=True)
        path.rename(aside / path.name)


def _notes(run_folder: Path) -> list[dict[str, object]]:
    return [_read(path) for path in run_folder.glob(f"*/{_NAME}")]


def _read(path: Path) -> dict[str, object]:
    with suppress(OSError, ValueError):  # The note may be absent, or cut short by a power loss.
        return dict(json.loads(path.read_text()))
    return {}

"""A tuning's answers. Each device has a file in the run's folder, written once its search has ended."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from orchestrator.results.types import Tuning

# These warnings mark a result that has no score.
CANNOT_BE_SCORED = "it was judged by the output check alone, since its runtime cannot take a data set on this device"
NO_DATA = "it rounds the model, and was judged by the output check alone, since there is no data to score it on"
_FOLDER = ".tuning"


def mark_as_tuning(run_folder: Path) -> None:
    (run_folder / _FOLDER).mkdir(exist_ok=True)


def note_tuning(run_folder: Path, position: int, device: str, tuning: Tuning) -> None:
    """`position` is that of the device's first result."""
    (run_folder / _FOLDER / f"{position:06}.json").write_text(json.dumps([device, tuning.model_dump()]))


def tunings_in(run_folder: Path) -> dict[str, Tuning] | None:
    """None if the run is no tuning."""
    if not (run_folder / _FOLDER).is_dir():
        return None
    tunings = {}
    for path in sorted((run_folder / _FOLDER).glob("*.json")):
        with suppress(OSError, ValueError):  # If a power loss cut one short, a resumed run searches that device again.
            device, tuning = json.loads(path.read_text())
            tunings[device] = Tuning.model_validate(tuning)
    return tunings

"""The end of a failed job's logs."""

from __future__ import annotations

import os
import re
from pathlib import Path

from orchestrator.reports.words import printable
from orchestrator.results.types import Result

TAIL_LINES = 30
TAIL_BYTES = 4000
MOST_LOGS = 3
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def log_tails(result: Result) -> dict[str, str]:
    """By path in the artefact folder: the last launch's logs, then the host's. Empty unless the job failed."""
    if result.status != "failed" or not result.artifacts:
        return {}
    folder = Path(result.artifacts)
    # Sorting by length first puts launch-10 after launch-9.
    last_launch = sorted(folder.glob("launch-*"), key=lambda path: (len(path.name), path.name))[-1:]
    logs = [log for place in (*last_launch, folder) for log in sorted(place.glob("*.log"))]
    tails = [(printable(log.relative_to(folder).as_posix()), tail) for log in logs if (tail := _tail(log))]
    return dict(tails[:MOST_LOGS])


def _tail(log: Path) -> str:
    if log.is_symlink() or not log.is_file():  # Reports get shared, so nothing from outside the store may enter one.
        return ""
    try:
        with log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
            text = file.read(TAIL_BYTES).decode(errors="replace")
    except OSError as error:
        return f"(cannot be read: {error.strerror})"
    return printable("\n".join(_COLOUR.sub("", text).rstrip().splitlines()[-TAIL_LINES:]))

"""The end of a failed job's logs."""

from __future__ import annotations

import os
import re
from pathlib import Path

from orchestrator.devices.bundle.recipe import launch_in
from orchestrator.reports.words import printable
from orchestrator.results.types import Result

TAIL_LINES = 30
TAIL_BYTES = 4000
MOST_LOGS = 4
# Those likeliest to explain a failure come first. `*` stands for any other, such as a converter's.
_ORDER = ["traceback.log", "stderr.log", "stdout.log", "tombstone.log", "*", "dmesg.log", "logcat.log"]
_READINGS = ("sensors.log", "cores.log", "clocks.log")
_THIS_MACHINE = re.compile(r"local://|\w+://(.*@)?(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def log_tails(result: Result) -> dict[str, str]:
    """By path in the artefact folder, with the likeliest to explain the failure first. Empty unless the job failed."""
    if result.status != "failed" or not result.artifacts:
        return {}
    folder = Path(result.artifacts)
    # Sorting by length first puts launch-10 after launch-9.
    last_launch = sorted(folder.glob("launch-*"), key=lambda path: (len(path.name), path.name))[-1:]
    logs = [log for place in (*last_launch, folder) for log in sorted(place.glob("*.log")) if _is_shown(log)]
    told = f"{result.error.message} {result.error.fix}" if result.error else ""
    logs.sort(key=lambda log: (log.name not in told, _ORDER.index(_kind(log) if _kind(log) in _ORDER else "*")))
    tails = [(printable(log.relative_to(folder).as_posix()), tail) for log in logs if (tail := _tail(log))]
    return dict(tails[:MOST_LOGS])


def _kind(log: Path) -> str:
    """Where a job's own file has taken a log's name, the log has `orch-` in front."""
    return log.name.rpartition("orch-")[2]


def _is_shown(log: Path) -> bool:
    """A report gets shared, and the host's kernel log tells of much besides the job."""
    if _kind(log) == "dmesg.log":
        launched = launch_in(log.parent)
        return launched is not None and not _THIS_MACHINE.fullmatch(launched.url)
    return log.name not in _READINGS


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

"""Telling a job's files that are too large for the host's disk from a disk that is full whatever the job."""

from __future__ import annotations

import errno
import shutil
from pathlib import Path

from orchestrator.errors import JobError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
SPARE_BYTES = 1 << 20
_LITTLE_ROOM_BYTES = 100 << 20


def free_bytes(folder: Path) -> int:
    disk = shutil.disk_usage(folder)
    return disk.free if disk.total else 1 << 62  # Some file systems report a size of zero.


def is_nearly_full(folder: Path) -> bool:
    disk = shutil.disk_usage(folder)
    return disk.free < min(_LITTLE_ROOM_BYTES, disk.total / 4)


def too_large(files: str, folder: Path) -> JobError:
    fix = "Collect less, free some space on the host, or use --store on a disk with room for twice their size."
    return JobError("no-space", f"{files} are too large for the host's disk, at {folder}", fix)

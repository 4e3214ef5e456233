"""Copying a file from a device without the secrets that a job wrote into it."""

from __future__ import annotations

import shutil
from pathlib import PurePosixPath
from typing import IO

from orchestrator.devices.bundle.files import PRIVATE
from orchestrator.host.hashes import CHUNK
from orchestrator.host.masking import Mask


def copy_masked(source: IO[bytes], target: IO[bytes], path: PurePosixPath, mask: Mask) -> None:
    """`path` is the file's place in the job's folder."""
    if not mask:
        shutil.copyfileobj(source, target)
        return
    chunk = source.read(CHUNK)
    is_text = path.suffix in (".log", ".tail", ".json") or not (path.is_relative_to(PRIVATE) or b"\0" in chunk)
    with mask.stream(target.write, binary=not is_text) as write:
        while chunk:
            write(chunk)
            chunk = source.read(CHUNK)

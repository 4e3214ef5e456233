"""Deleting on the host. The caller must first have proved that orch made what goes."""

from __future__ import annotations

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def remove(path: Path) -> None:
    """A file or a whole folder, even a read-only one, if it exists. A link goes, and never what it leads to."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        _unlock(path)
        shutil.rmtree(path)


def is_folder(path: Path) -> bool:
    """A link to one is not."""
    return path.is_dir() and not path.is_symlink()


def is_file(path: Path) -> bool:
    """A link to one is not."""
    return path.is_file() and not path.is_symlink()


def size_of(path: Path) -> int:
    """The bytes in a file, or in as much of a folder as can be read."""
    paths = [path]
    if is_folder(path):
        paths = [Path(parent, name) for parent, _, names in os.walk(path) for name in names]
    size = 0
    for one in paths:
        with suppress(OSError):
            size += one.lstat().st_size
    return size


def _unlock(folder: Path) -> None:
    with suppress(OSError):  # If it is another user's, the second try at deleting it says so.
        folder.chmod(stat.S_IRWXU)
        for inner in filter(is_folder, folder.iterdir()):
            _unlock(inner)

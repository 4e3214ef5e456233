"""Packing a finished run's small files into one archive. Apart, each takes a whole block of the disk."""

from __future__ import annotations

import os
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.host.removal import remove, size_of
from orchestrator.results.types import Result

ARCHIVE = "launches.tar.gz"
_BOOKKEEPING = (".complete", "status", "result.json", "sensors.log")
_LOGS = ("stdout.log", "stderr.log")


def pack_launches(run_folder: Path, results: Iterable[Result]) -> None:
    """Unpacking the archive in `run_folder` puts every file back. A job that failed keeps all of its files in place."""
    archive = run_folder / ARCHIVE
    paths = [path for result in results if result.status == "ok" for path in _seldom_read(run_folder, result)]
    if not paths or archive.exists():
        return
    with suppress(OSError):  # On a full disk the run is whole all the same, only larger.
        _write(archive, paths)
        for path in paths:
            remove(path)


def _seldom_read(run_folder: Path, result: Result) -> Iterator[Path]:
    """Users' scripts read the first launch's files and the logs of any, so those stay in place."""
    for launch in [*result.launches, *result.discarded_launches]:
        folder = run_folder / Path(result.artifacts).name / f"launch-{launch.number}"
        if launch.number == 1 or not folder.is_dir():
            continue
        if result.runtime == "command" or any(size_of(folder / name) for name in _LOGS):
            yield from (path for path in folder.iterdir() if path.name in _BOOKKEEPING)
        else:
            yield folder


def _write(archive: Path, paths: list[Path]) -> None:
    """The archive reaches the disk before it gets its name, because the originals are deleted next."""
    draft = archive.with_suffix(".part")
    try:
        with draft.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=6, format=tarfile.GNU_FORMAT) as tar:
                for path in paths:
                    tar.add(path, path.relative_to(archive.parent))
            file.flush()
            os.fsync(file.fileno())
        draft.rename(archive)
    finally:
        draft.unlink(missing_ok=True)

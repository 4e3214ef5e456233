"""A run's results and artefacts on their way from a lab PC to the store."""

from __future__ import annotations

import json
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from orchestrator.devices.bundle import recipe
from orchestrator.host.cache import cache_root, key_of
from orchestrator.host.removal import size_of
from orchestrator.host.room import SPARE_BYTES
from orchestrator.results.types import Failure, Result


@dataclass(frozen=True)
class Finished:
    position: int
    result: Result
    archive: Path  # This archive holds its artefacts.
    ran_with: list[Path]  # The store keeps these files for a replay.


class Outbox:
    """Stands in for the store on a lab PC. It is on disk, so a result outlives a controller that was killed."""

    def __init__(self, run_id: str, device: str) -> None:
        self._folder = cache_root() / "spool" / f"{run_id}.{key_of(device)}"
        self.kept_files = cache_root() / "kept"

    def run_folder(self, run_id: str) -> Path:
        return self._folder

    def artifact_folder(self, run_id: str, position: int, device: str, job: str) -> Path:
        folder = self._folder / str(position)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def add(self, run_id: str, position: int, result: Result) -> None:
        draft = self._folder / f"{position}.draft"
        draft.write_text(json.dumps(result.model_dump(), default=str))
        draft.rename(draft.with_suffix(".json"))

    def drain(self, refusal: Callable[[int], Failure | None]) -> Iterator[Finished]:
        """Each result is forgotten only when the next is asked for, so one that was not delivered stays.

        `refusal` says why the store cannot take so many bytes. The job then fails, and only its logs are sent.
        """
        for note in sorted(self._folder.glob("*.json")):
            artifacts, archive = note.with_suffix(""), note.with_suffix(".tar")
            result = Result.model_validate(json.loads(note.read_text()))
            paths = list(artifacts.iterdir())
            if (size := size_of(artifacts)) > SPARE_BYTES and (failure := refusal(size)):
                paths = [path for path in paths if path.name == recipe.NAME or re.fullmatch(r"launch-\d+", path.name)]
                result.warnings += [failure.message] if result.error else []
                result.status = "failed"
                result.error = result.error or failure
            with tarfile.open(archive, "w", dereference=True) as tar:
                for path in paths:
                    tar.add(path, path.name)
            kept = [self.kept_files / name for one in artifacts.glob(recipe.NAME) for name in recipe.hashes_in(one)]
            yield Finished(int(note.stem), result, archive, [file for file in kept if file.exists()])
            note.unlink()
            archive.unlink()
            shutil.rmtree(artifacts)

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def extract(archive: IO[bytes], artifacts: Path) -> None:
    """Only regular files and folders are made, and only inside `artifacts`."""
    archive.seek(0)
    with tarfile.open(fileobj=archive, mode="r:") as tar:
        for member in tar:
            path = PurePosixPath(member.name)
            if path.is_absolute() or ".." in path.parts:
                continue
            if member.isdir():
                (artifacts / path).mkdir(parents=True, exist_ok=True)
            elif member.isfile() and (source := tar.extractfile(member)):
                (artifacts / path).parent.mkdir(parents=True, exist_ok=True)
                with source, (artifacts / path).open("wb") as file:
                    shutil.copyfileobj(source, file)

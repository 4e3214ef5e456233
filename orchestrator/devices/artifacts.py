"""Unpacking what a device sends back, which is never trusted."""

from __future__ import annotations

import json
import os
import re
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any

from orchestrator.devices.bundle.files import PRIVATE
from orchestrator.devices.masked_copy import copy_masked
from orchestrator.devices.shell import glob_regex
from orchestrator.errors import JobError
from orchestrator.host.masking import NO_MASK, Mask

OUT = f"{PRIVATE}/out"  # The files in this part of a job's folder come back after each launch.
_LAUNCH_FOLDER = re.compile(
    r"(launch-\d+|\.launch-[^/]*\.part|\.recipe\.json|\.in-progress)(/|$)", re.IGNORECASE
)  # A collected file must not pass for a status or a log.
MAX_JSON_BYTES = 64 << 20
MAX_TEXT_BYTES = 64 << 20
_COMPLETE = ".complete"
_UNMATCHED = ".unmatched"
_CUT = b"\n[orch: the middle of this log was cut]\n"


@dataclass(frozen=True)
class LaunchFiles:
    """What one launch left behind, now on the host."""

    folder: Path
    problems: tuple[str, ...] = ()  # The device said this of the files that it could not send.

    @property
    def is_complete(self) -> bool:
        """After a power loss on the host, files can exist and be empty."""
        return (self.folder / _COMPLETE).exists() and bool(self.text("status"))

    @property
    def exit_status(self) -> int | None:
        """`None` if the launch was stopped at its deadline."""
        status = self.text("status").strip()
        if status == "timeout":
            return None
        if not re.fullmatch(r"\d{1,3}", status):
            fix = f"Check that the device has free space, and that the job leaves {PRIVATE} and its supervisor alone."
            raise JobError("incomplete-output", "the launch left no exit status", fix)
        return int(status)

    @property
    def unmatched(self) -> list[str]:
        """The patterns for which the device had nothing to collect."""
        return self.text(_UNMATCHED).split("\0")[:-1]

    @cached_property
    def stdout(self) -> str:
        return self.text("stdout.log")

    @cached_property
    def stderr(self) -> str:
        return self.text("stderr.log")

    @cached_property
    def envelope(self) -> dict[str, Any]:
        """The `result.json` of the agent or the supervisor."""
        envelope = self.json("result.json")
        if not isinstance(envelope, dict):
            raise JobError("incomplete-output", "result.json is not a JSON object", f"See {self.folder}.")
        return envelope

    def json(self, name: str) -> Any:
        path = self.folder / name
        try:
            if path.stat().st_size > MAX_JSON_BYTES:
                raise ValueError(f"it is larger than {MAX_JSON_BYTES >> 20} MB")
            return json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            fix = "Check the device's free space, or lower 'repeats'."
            raise JobError("incomplete-output", f"cannot read the device's {name}: {error}", fix) from error

    def text(self, name: str) -> str:
        """One of the launch's text files, or nothing if it is absent."""
        path = self.folder / name
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(min(path.stat().st_size, MAX_TEXT_BYTES)).decode(errors="replace")


def unpack(
    archive: IO[bytes], artifacts: Path, launch: str, patterns: Sequence[str] = (), *, mask: Mask = NO_MASK
) -> None:
    """The launch's own files go in `artifacts/launch`, and those that `patterns` collected in `artifacts`.

    Only regular files and folders are made, so no link can lead a later member out of `artifacts`.
    """
    folder = artifacts / launch
    unmatched = {pattern: glob_regex(pattern) for pattern in patterns}
    written = []
    try:
        for path, source in _contents(archive):
            if path.is_relative_to(OUT):
                target = folder / path.relative_to(OUT)
            elif _LAUNCH_FOLDER.match(str(path)):
                continue
            else:
                target = artifacts / path
                unmatched = {pattern: regex for pattern, regex in unmatched.items() if not regex.fullmatch(str(path))}
            (target.parent if source else target).mkdir(parents=True, exist_ok=True)
            if source:
                with source, target.open("wb") as file:
                    written.append(target)
                    copy_masked(source, file, path, mask)
    except (tarfile.TarError, KeyError, RecursionError) as error:
        problem = f"the files that came back from the device are damaged: {error}"
        raise JobError("incomplete-output", problem, "Check that the device's tar works.") from error
    except OSError:  # They may be what filled the disk.
        for target in written:
            target.unlink(missing_ok=True)
        raise
    folder.mkdir(exist_ok=True)
    for log in ("stdout.log", "stderr.log"):
        _join_tail(folder / log, mask.longest)
    if unmatched:
        (folder / _UNMATCHED).write_text("".join(f"{pattern}\0" for pattern in unmatched), encoding="utf-8")
    (folder / _COMPLETE).touch()


def _contents(archive: IO[bytes]) -> Iterator[tuple[PurePosixPath, IO[bytes] | None]]:
    """Each file, and each folder with None, of several tar archives that follow one another."""
    while True:
        with tarfile.open(fileobj=archive, mode="r:", encoding="utf-8") as tar:
            files: dict[PurePosixPath, tarfile.TarInfo] = {}  # tarfile would search all members for each hard link.
            for member in tar:
                path = PurePosixPath(member.name)
                if member.isfile() or member.islnk():
                    files[path] = files[PurePosixPath(member.linkname)] if member.islnk() else member
                if not path.is_absolute() and ".." not in path.parts and (member.isdir() or path in files):
                    yield path, None if member.isdir() else tar.extractfile(files[path])
            archive.seek(tar.offset)
        while (block := archive.read(tarfile.BLOCKSIZE)) and not any(block):
            pass
        if not block:
            return
        archive.seek(-len(block), os.SEEK_CUR)


def _join_tail(log: Path, margin: int) -> None:
    """`margin` more bytes go on each side of the cut, which may have split a secret."""
    tail = log.with_suffix(".log.tail")
    if tail.is_file():
        if tail.stat().st_size:  # `head` may have read a little past its limit, so even a short tail follows a gap.
            with log.open("ab") as file, tail.open("rb") as rest:
                file.truncate(max(0, file.tell() - margin))
                rest.seek(margin)
                file.write(_CUT)
                shutil.copyfileobj(rest, file)
        tail.unlink()

"""Unpacking a model's archive into the cache. Only plain files come out, and only inside their folder."""

from __future__ import annotations

import errno
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from orchestrator.errors import InputError
from orchestrator.host.cache import cached, key_of
from orchestrator.host.hashes import CHUNK, sha256_of

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

# Weights barely compress, so an archive that grows this much is not a model.
MAX_GROWTH = 20
ALWAYS_ALLOWED = 256 << 20
MAX_FILES = 20_000

_BY_HAND = "If you trust it, unpack it yourself and name the model inside."
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def unpacked(archive: Path) -> Path:
    return cached("archives", key_of(sha256_of(archive)), lambda folder: _unpack(archive, folder))


def _unpack(archive: Path, folder: Path) -> None:
    room = limit = max(ALWAYS_ALLOWED, MAX_GROWTH * archive.stat().st_size)
    try:
        for count, (name, content) in enumerate(_members(archive)):
            if count >= MAX_FILES:
                raise InputError(f"{archive} holds more than {MAX_FILES:,} files", _BY_HAND)
            path = PurePosixPath(name.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                raise InputError(f"{archive} holds a path that leaves its folder: {name}", _BY_HAND)
            if content is None:
                continue
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / path).open("wb") as file:
                while chunk := content.read(CHUNK):  # The size is counted as it comes, since a header can lie.
                    room -= file.write(chunk)
                    if room < 0:
                        raise InputError(f"{archive} expands to more than {limit >> 20} MB", _BY_HAND)
    except (*_DAMAGED, OSError) as error:
        fix = "Free some space in the cache." if getattr(error, "errno", 0) == errno.ENOSPC else "Download it again."
        reason = str(error).partition("\n")[0] or "it is cut short"
        raise InputError(f"cannot unpack {archive}: {reason}", fix) from error


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    """A folder has no content."""
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if stat.S_ISLNK(entry.external_attr >> 16):
                    raise _not_plain(archive, entry.filename)
                yield entry.filename, None if entry.filename.endswith("/") else zipped.open(entry)
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if not member.isfile() and not member.isdir():
                raise _not_plain(archive, member.name)
            yield member.name, tar.extractfile(member)


def _not_plain(archive: Path, name: str) -> InputError:
    return InputError(f"{archive} holds a link or a device: {name}", _BY_HAND)

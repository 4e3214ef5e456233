"""The hashes of host files, remembered for as long as a file cannot have changed."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.host.cache import cache_root, key_of

CHUNK = 1 << 20
_COARSEST_TICK_NS = 3 * 10**9
_READ_HERE: dict[Version, str] = {}


class Version(NamedTuple):
    """Changes with every edit of a file. Unlike mtime, ctime cannot be set back."""

    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def version_of(path: Path) -> Version:
    stat = os.stat(path)
    return Version(stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def sha256_of(path: Path, version: Version | None = None) -> str:
    """A file's hash, computed once for all devices. `version` is one that the caller has just read."""
    version = version or version_of(path)
    # An edit in the same tick of the file system's clock leaves the version as it is, so a new file is read twice.
    return _sha256(path, version, time.time_ns() - version.changed_ns >= _COARSEST_TICK_NS)


def sha256_of_each(paths: Collection[Path]) -> dict[Path, str]:
    """The large files are hashed on several cores."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(sha256_of, [path for path in paths if version_of(path).size >= CHUNK]))
    return {path: sha256_of(path) for path in paths}


def is_as_hashed(path: Path, sha256: str) -> bool:
    """Whether this very process found that hash in the file, and no edit can have happened since."""
    return _READ_HERE.get(version_of(path)) == sha256


@lru_cache(maxsize=100_000)
def _sha256(path: Path, version: Version, settled: bool) -> str:
    """A large file's hash is also remembered between runs."""
    if version.size < CHUNK or not settled:
        return _read_and_hash(path)
    note = cache_root() / "hashes" / key_of(path, version)
    with suppress(OSError, ValueError):
        if len(known := note.read_text()) == 64:
            return known
    with suppress(OSError), path.open("rb") as file:
        os.fsync(file)  # A write through a memory map dates the file only if its page is clean.
    sha256 = _READ_HERE[version] = _read_and_hash(path)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(sha256)
    return sha256


@lru_cache(maxsize=100_000)
def digest_of(path: Path, _version: Version, algorithm: str) -> str:
    return _read_and_hash(path, algorithm)


def _read_and_hash(path: Path, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()

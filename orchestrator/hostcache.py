"""The host's cache folder: generated models, inputs and builds, each stored under a key made from its content."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.errors import InputError

CHUNK = 1 << 20
# The folders that `orch clean` empties. ORCH_CACHE may name a folder that holds other things too.
KINDS = ["agent", "archives", "builds", "builtin", "calibration", "hashes", "inputs", "logs", "probes"]
KINDS += ["builders", "kept", "parcels", "received"]  # on a lab PC; its spool holds results, and stays
IN_USE = ".in-use"
_COARSEST_TICK_NS = 3 * 10**9
_READ_HERE: dict[Version, str] = {}


def cache_root() -> Path:
    import platformdirs

    return Path(os.environ.get("ORCH_CACHE") or platformdirs.user_cache_dir("orch")).expanduser().absolute()


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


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
    return _sha256(path, version or version_of(path))


def sha256_of_each(paths: Collection[Path]) -> dict[Path, str]:
    """The large files are hashed on several cores."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(sha256_of, [path for path in paths if version_of(path).size >= CHUNK]))
    return {path: sha256_of(path) for path in paths}


def is_as_hashed(path: Path, sha256: str) -> bool:
    """Whether this very process found that hash in the file, and no edit can have happened since."""
    return _READ_HERE.get(version_of(path)) == sha256


@lru_cache(maxsize=100_000)
def _sha256(path: Path, version: Version) -> str:
    """A large file's hash is also remembered between runs."""
    # An edit in the same tick of the file system's clock would leave the version as it is.
    if version.size < CHUNK or time.time_ns() - version.changed_ns < _COARSEST_TICK_NS:
        return _read_and_hash(path)
    note = cache_root() / "hashes" / key_of(path, version)
    with suppress(OSError, ValueError):
        if len(known := note.read_text()) == 64:
            return known
    sha256 = _READ_HERE[version] = _read_and_hash(path)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(sha256)
    return sha256


def _read_and_hash(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


@cache
def _mark_in_use(root: Path) -> None:
    """Keeps `orch clean` away until this process ends."""
    with suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
        fcntl.flock(os.open(root / IN_USE, os.O_RDONLY | os.O_CREAT, 0o666), fcntl.LOCK_SH)


def cached(kind: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The cache folder for `key`, filled once however many threads and processes ask, and never seen half made."""
    _mark_in_use(cache_root())
    folder = cache_root() / kind / key
    if folder.is_dir():
        return folder
    from filelock import FileLock

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_name(f"{key}.lock")).acquire()
    except OSError as error:
        raise InputError(f"cannot use the cache: {error}", "Set ORCH_CACHE to a writable folder.") from error
    with lock:
        if not folder.is_dir():
            draft = folder.with_name(f"{key}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                fill(draft)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder

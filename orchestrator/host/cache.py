"""The host's cache folder: generated models, inputs and builds, each stored under a key made from its content."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.host.removal import remove

IN_USE = ".in-use"


def cache_root() -> Path:
    import platformdirs

    return Path(os.environ.get("ORCH_CACHE") or platformdirs.user_cache_dir("orch")).expanduser().absolute()


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


@cache
def _mark_in_use(root: Path) -> None:
    """Keeps `orch clean` away until this process ends."""
    with suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
        fcntl.flock(os.open(root / IN_USE, os.O_RDONLY | os.O_CREAT, 0o666), fcntl.LOCK_SH)


def cached(kind: str, key: str, fill: Callable[[Path], object], waiting: Callable[[], object] = lambda: None) -> Path:
    """The cache folder for `key`, filled once however many threads and processes ask, and never seen half made.

    While another fills it, `waiting` is called every second, and may raise to give up. `orch clean` deletes it only if
    it fits its row in `cache_entries.KINDS`.
    """
    _mark_in_use(cache_root())
    folder = cache_root() / kind / key
    if folder.is_dir():
        return folder
    from filelock import FileLock, Timeout

    lock = None
    while lock is None:
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder.with_name(f"{key}.lock")).acquire(timeout=1)
        except Timeout:
            waiting()
        except OSError as error:
            raise InputError(f"cannot use the cache: {error}", "Set ORCH_CACHE to a writable folder.") from error
    with lock:
        if not folder.is_dir():
            draft = folder.with_name(f"{key}.draft")
            remove(draft)
            draft.mkdir()
            try:
                fill(draft)
                draft.rename(folder)
            finally:
                with suppress(OSError):
                    remove(draft)
    return folder

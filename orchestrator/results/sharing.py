"""Making hard links of a finished run's small files that repeat, so that they share one block of the disk."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import OrchError
from orchestrator.results.store import Store

_RECENT_RUNS = 8  # Several playbooks may take turns in one store.
_LARGEST_BYTES = 2 << 20  # A kept output is smaller than this, but a job may collect any file under the same name.


def share_repeats(store: Store, run_id: str, patterns: Iterable[str]) -> None:
    """Each match joins a file with the same bytes: in this run, or at the same place in a recent one.

    Only finished runs take part, since a resumed run writes its files again.
    """
    run_folder = store.run_folder(run_id)
    others = []
    with suppress(OrchError):  # Damage to an earlier run is no reason to fail this one.
        others = [store.run_folder(run.run_id) for run in store.runs(_RECENT_RUNS) if run.state == "finished"]
    firsts: dict[bytes, Path] = {}
    for path in [path for pattern in patterns for path in run_folder.glob(pattern)]:
        with suppress(OSError):  # Not every file system has hard links. The run is then only larger.
            if path.stat().st_size > _LARGEST_BYTES:
                continue
            content = path.read_bytes()
            if (key := hashlib.sha256(content).digest()) not in firsts:
                earlier = (other / path.relative_to(run_folder) for other in others)
                firsts[key] = next((one for one in earlier if _holds(one, content)), path)
            _link(firsts[key], path, run_folder / ".link.part")


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _link(source: Path, target: Path, draft: Path) -> None:
    if not source.samefile(target):
        draft.unlink(missing_ok=True)
        os.link(source, draft)
        draft.replace(target)

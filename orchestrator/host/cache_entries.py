"""Telling orch's entries from whatever else the cache's folders hold, since ORCH_CACHE may name any folder."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from orchestrator.host.removal import is_file, is_folder

_KEY = "[0-9a-f]{24}"
_SHA256 = "[0-9a-f]{64}"


class Kind(NamedTuple):
    """What the entries in one of the cache's folders look like."""

    name: str  # A regular expression.
    holds: str | None = None  # An entry is a folder in which one of these globs matches. Without any, it is a file.


# What `orch clean` deletes. Toolchains stay, and so does a lab PC's "spool", which holds results.
KINDS = {
    "agent": Kind(_KEY, "agent.pyz"),
    "archives": Kind(_KEY, "*"),
    "builders": Kind(_KEY),
    "builds": Kind(_KEY, "request.json"),
    "builtin": Kind(r"mobilenet_v1-\d+", "*.onnx"),
    "calibration": Kind(_KEY, "000000.npy 0/000000.npy sample.npz"),
    "environments": Kind(r"[\w-]+-[0-9a-f]{8}", "environment.tar"),
    "hashes": Kind(_KEY),
    "inputs": Kind(rf"{_KEY}(-\w+)?", "raw text input.*"),
    "kept": Kind(rf"{_SHA256}|[0-9a-f]{{16}}\.part"),
    "logs": Kind(_KEY, "*.log"),
    "parcels": Kind(_KEY, "*"),
    "probes": Kind(_KEY, "stdout"),
    "received": Kind(_SHA256, "content"),
    "samples": Kind(_KEY, "chunk 0.npy"),
    "trees": Kind(_KEY, "tree.tar"),
}


def entries_in(root: Path, steps: Collection[str]) -> list[Path]:
    """All that orch made in a cache, locks and half-made entries included. `steps` names the conversion steps."""
    found = []
    for name, kind in KINDS.items():
        # The first release renamed a folder before deleting it, and may have been stopped in between.
        for folder in filter(Path.is_dir, (root / name, root / f"{name}.old")):
            paths = set(folder.iterdir())
            entries = {path for path in paths if _is_entry(path, kind)}
            # It also kept a bare STEP.log for each step. That name is proof only in a folder that has no other use.
            if name == "logs" and all(_is_log(path, steps) for path in paths - entries):
                entries = paths
            found += sorted(entries)
    return found


def _is_entry(path: Path, kind: Kind) -> bool:
    if kind.holds is None:
        return bool(re.fullmatch(kind.name, path.name)) and is_file(path)
    if re.fullmatch(rf"({kind.name})\.lock", path.name):
        return is_file(path) and path.stat().st_size == 0
    if re.fullmatch(rf"({kind.name})\.draft", path.name):
        return is_folder(path)
    is_named = bool(re.fullmatch(kind.name, path.name)) and is_folder(path)
    return is_named and any(any(path.glob(pattern)) for pattern in kind.holds.split())


def _is_log(path: Path, steps: Collection[str]) -> bool:
    return path.suffix == ".log" and path.stem in steps and is_file(path)

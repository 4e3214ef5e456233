"""Writing where a file of the user's may have the same name."""

from __future__ import annotations

import os
from pathlib import Path


def write_beside(path: Path, text: str) -> Path:
    """Writes a new file, and returns its path. If the name is taken, it gets `orch-` in front."""
    while os.path.lexists(path):
        path = path.with_name(f"orch-{path.name}")
    path.write_text(text, encoding="utf-8", errors="replace")
    return path

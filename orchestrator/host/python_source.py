"""Parsing Python files from several threads."""

from __future__ import annotations

import ast
import gc
import threading

_PARSING = threading.Lock()


def parse_python(source: bytes, name: str) -> ast.Module:
    """Python 3.11 fails if another thread parses meanwhile, and only a garbage collection can give one its turn."""
    with _PARSING:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return ast.parse(source, name)
        finally:
            if was_collecting:
                gc.enable()

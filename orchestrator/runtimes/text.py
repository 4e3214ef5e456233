"""Small pieces of vendors' output."""

from __future__ import annotations

import math


def number(word: str) -> float | None:
    """A finite number, or `None` for `-nan`, `inf`, `N/A` and the like."""
    try:
        value = float(word.removesuffix("%"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None

"""Where two runs of one model start to compute different values."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher

from orchestrator.results.types import LayerValues

Pair = tuple[LayerValues, LayerValues]


def aligned(first: Sequence[LayerValues], second: Sequence[LayerValues]) -> list[Pair]:
    """The layers that both have. Backends add their own copies and casts, and reuse tensors' names differently."""
    # Rows with an empty first axis only note a shape, and hold no values.
    sides = [[layer for layer in side if layer.shape[:1] != [0]] for side in (first, second)]
    keys = [[(layer.operator, tuple(layer.shape)) for layer in side] for side in sides]
    blocks = SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_matching_blocks()
    return [(sides[0][a + step], sides[1][b + step]) for a, b, size in blocks for step in range(size)]


def first_divergence(pairs: Sequence[Pair], tolerance: float) -> int | None:
    """The position of the first pair whose mean or deviation differs by more than this share of the values' size."""
    for position, (one, other) in enumerate(pairs):
        figures = [(one.mean, other.mean), (one.std, other.std)]
        size = max(abs(value or 0) for pair in figures for value in pair)
        for a, b in figures:
            # The profile prints six decimals, so a smaller difference is rounding.
            if (a is None) != (b is None) or abs((a or 0) - (b or 0)) > max(tolerance * size, 2e-6):
                return position
    return None

"""A model's layers: the slowest of one run, and where two runs start to compute different values."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from orchestrator.results.types import Layer, LayerValues

Pair = tuple[LayerValues, LayerValues]


class SlowLayer(NamedTuple):
    number: int  # This is its place in the profile, from 1. Often nothing else tells two layers apart.
    layer: Layer
    shapes: str | None
    share: float


def slowest_layers(profile: Sequence[Layer], count: int) -> list[SlowLayer]:
    total = sum(layer.avg_ms or 0 for layer in profile) or 1
    slowest = sorted(enumerate(profile, 1), key=lambda pair: -(pair[1].avg_ms or 0))[:count]
    return [SlowLayer(number, layer, _shapes(layer), (layer.avg_ms or 0) / total) for number, layer in slowest]


def _shapes(layer: Layer) -> str | None:
    """Such as `1x3x8x8 * 4x3x3x3 -> 1x4x8x8 (3x3p1s1)`, from whichever of these details the profiler gave."""
    forms = {"input": "{}", "filter": "* {}", "output": "-> {}", "remark": "({})"}
    return " ".join(form.format(layer.details[key]) for key, form in forms.items() if layer.details.get(key)) or None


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

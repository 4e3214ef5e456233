"""Counting layers by the processor that runs them, from the compiler's table or from the runtime's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

_DOES_NO_WORK = ("InputOperator", "OutputOperator", "Reshape")


def count_by_place(layers: Iterable[tuple[str, str]]) -> dict[str, Counter[str]]:
    """Each layer is its operator and its place."""
    places: dict[str, Counter[str]] = {}
    for operator, place in layers:
        if operator not in _DOES_NO_WORK:
            places.setdefault(place, Counter())[operator] += 1
    return places

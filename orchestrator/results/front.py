"""The variants that are worth choosing between, when more than one thing matters."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import le

from orchestrator.results.ranking import can_win
from orchestrator.results.types import Result


def front(variants: Iterable[Result], costs: Callable[[Result], tuple[float, ...]]) -> list[Result]:
    """Those that no other matches in every cost and beats in one, in the order of their costs."""
    kept: list[tuple[tuple[float, ...], Result]] = []
    # Whatever beats a variant sorts before it.
    for own, result in sorted(((costs(one), one) for one in variants if can_win(one)), key=lambda pair: pair[0]):
        if not any(other != own and all(map(le, other, own)) for other, _ in kept):
            kept.append((own, result))
    return [result for _, result in kept]

"""A job's timings across runs, and the lasting steps in them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from statistics import median

from orchestrator.results.comparison import THRESHOLD
from orchestrator.results.statistics import t_quantile
from orchestrator.results.store import Store
from orchestrator.results.types import History, Point, Run, StepChange

LAST_RUNS = 90
SHORTEST_LEVEL = 3  # runs; anything shorter is a blip
_SIGNIFICANCE = 0.01


def histories(store: Store, run: Run, threshold: float = THRESHOLD, last: int = LAST_RUNS) -> list[History]:
    """For each of the run's jobs that has ever been timed, its history up to that run."""
    found = []
    for result in run.results:
        if points := store.points(result.identity, run.run_id, last):
            steps = find_steps(points, threshold)
            found.append(
                History(device=result.device, job=result.job, params=result.params, points=points, steps=steps)
            )
    return found


def find_steps(points: Sequence[Point], threshold: float) -> list[StepChange]:
    times = [point.avg_ms for point in points]
    edges = [0, *_splits(_without_blips([math.log(time) for time in times]), 0), len(times)]
    levels = [median(times[start:end]) for start, end in itertools.pairwise(edges)]
    return [
        StepChange(run_id=points[edge].run_id, before_ms=before, after_ms=after)
        for edge, (before, after) in zip(edges[1:], itertools.pairwise(levels), strict=False)
        if abs(after / before - 1) > threshold
    ]


def _without_blips(values: list[float]) -> list[float]:
    """A median of three removes one bad night and keeps a step sharp."""
    if len(values) < 3:
        return values
    middle = [median(values[index - 1 : index + 2]) for index in range(1, len(values) - 1)]
    return [middle[0], *middle, middle[-1]]


def _splits(values: list[float], offset: int) -> list[int]:
    """Binary segmentation: cut where the two sides' means differ most, if that is significant, then look in each."""
    count = len(values)
    cuts = range(SHORTEST_LEVEL, count - SHORTEST_LEVEL + 1)
    if not cuts:
        return []
    sums = [0.0, *itertools.accumulate(values)]

    def explained(cut: int) -> float:
        return (sums[cut] / cut - (sums[-1] - sums[cut]) / (count - cut)) ** 2 * cut * (count - cut) / count

    best = max(cuts, key=explained)
    residual = math.fsum((value - sums[-1] / count) ** 2 for value in values) - explained(best)
    needed = t_quantile(count - 2, 1 - _SIGNIFICANCE / 2 / len(cuts))
    if explained(best) <= needed**2 * max(residual / (count - 2), 1e-12):
        return []
    return [*_splits(values[:best], offset), offset + best, *_splits(values[best:], offset + best)]

"""A job's timings and metrics across runs, and the lasting steps in them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from operator import sub
from statistics import fmean, median

from orchestrator.results.comparison import THRESHOLD
from orchestrator.results.metrics import change_between, like_times
from orchestrator.results.statistics import t_quantile
from orchestrator.results.store import Store
from orchestrator.results.timings import WALL_RESOLUTION_MS, wall_ms
from orchestrator.results.types import History, Point, Result, Run, StepChange

LAST_RUNS = 90
SHORTEST_LEVEL = 3  # A level must last this many runs, and anything shorter is a blip.
_SIGNIFICANCE = 0.01
_OUTLIER_MADS = 4.5  # This equals three standard deviations of normal noise.


def histories(store: Store, run: Run, threshold: float = THRESHOLD, last: int = LAST_RUNS) -> list[History]:
    """For each of the run's jobs, the history up to that run of its time, and then of each of its metrics."""
    return [one for result in run.results for one in _of_job(store, result, run.run_id, threshold, last) if one.points]


def _of_job(store: Store, result: Result, until: str, threshold: float, last: int) -> Iterator[History]:
    history = partial(History, device=result.device, job=result.job, params=result.params)
    # The store's index has only latencies. Whole results cost more to read, so they are read only where needed.
    is_latency_all = result.latency_ms.avg is not None and not result.metrics
    earlier = [] if is_latency_all else store.earlier(result.identity, until, last)
    if result.runtime == "command":
        points = [point.model_copy(update={"avg_ms": ms}) for point, one in earlier if (ms := wall_ms(one))]
        steps = [step for step in find_steps(points, threshold) if abs(sub(*step.levels)) > WALL_RESOLUTION_MS]
        yield history(points=points, steps=steps)
    else:
        points = store.points(result.identity, until, last)
        yield history(points=points, steps=find_steps(points, threshold))
    for name, metric in (result.metrics or (earlier[-1][1].metrics if earlier else {})).items():
        points = [
            point.model_copy(update={"value": one.metrics[name].value})
            for point, one in earlier
            if name in one.metrics and one.metrics[name].unit == metric.unit
        ]
        steps = find_steps(points, threshold)
        yield history(points=points, steps=steps, metric=name, unit=metric.unit, better=metric.better)


def find_steps(points: Sequence[Point], threshold: float) -> list[StepChange]:
    if not points:
        return []
    values = [point.level for point in points]
    edges = [0, *_splits([math.log(value) for value in like_times(values)], 0), len(values)]
    levels = [median(values[start:end]) for start, end in itertools.pairwise(edges)]
    return [
        StepChange(run_id=points[edge].run_id, before_ms=before, after_ms=after)
        if points[edge].value is None
        else StepChange(run_id=points[edge].run_id, before_value=before, after_value=after)
        for edge, (before, after) in zip(edges[1:], itertools.pairwise(levels), strict=False)
        if abs(change_between(before, after)) > threshold
    ]


def _without_blips(values: list[float]) -> list[float]:
    """A median of three removes one bad night and keeps a step sharp."""
    middle = [median(values[index - 1 : index + 2]) for index in range(1, len(values) - 1)]
    return [middle[0], *middle, middle[-1]]


def _splits(values: list[float], offset: int) -> list[int]:
    """Binary segmentation: cut where the two sides differ most, if that is significant, then look in each."""
    cuts = _cuts_best_first(values)
    for cut in cuts:
        before = values[:cut]
        after = values[cut:]
        if not (_lasts(before, after) and _lasts(after, before)):
            continue
        # Both views must show the step, since the second alone understates the noise.
        views = [before, after], _without_brief_extremes(before, after)
        if not all(_differ(_without_outliers(*sides), _SIGNIFICANCE / len(cuts)) for sides in views):
            break
        return [*_splits(before, offset), offset + cut, *_splits(after, offset + cut)]
    return []


def _cuts_best_first(values: list[float]) -> list[int]:
    """Smoothing only places a cut: it hides noise, so a test on smoothed values would find steps in flat series."""
    count = len(values)
    if count < 2 * SHORTEST_LEVEL or min(values) == max(values):
        return []
    sums = [0.0, *itertools.accumulate(_without_blips(values))]

    def explained(cut: int) -> float:
        return (sums[cut] / cut - (sums[-1] - sums[cut]) / (count - cut)) ** 2 * cut * (count - cut) / count

    return sorted(range(SHORTEST_LEVEL, count - SHORTEST_LEVEL + 1), key=explained, reverse=True)


def _without_brief_extremes(*sides: list[float]) -> list[list[float]]:
    """Caps each side at its third furthest run from the other, so that two runs cannot carry a step."""
    low, high = sorted(sides, key=median)
    floor = sorted(low)[SHORTEST_LEVEL - 1]
    ceiling = sorted(high)[-SHORTEST_LEVEL]
    return [[max(value, floor) for value in low], [min(value, ceiling) for value in high]]


def _without_outliers(*sides: list[float]) -> list[list[float]]:
    """Pulls each stray run in towards its side's median, so that it neither makes a step nor hides one."""
    levels = [(side, median(side)) for side in sides]
    deviation = median(abs(value - level) for side, level in levels for value in side)
    reach = max(_OUTLIER_MADS * deviation, THRESHOLD)  # A coarse clock can make the deviation 0.
    return [[min(max(value, level - reach), level + reach) for value in side] for side, level in levels]


def _lasts(side: list[float], other: list[float]) -> bool:
    """Whether enough runs of `side` are nearer to its own level than to the other's."""
    own, others = median(side), median(other)
    return sum(abs(value - own) <= abs(value - others) for value in side) >= SHORTEST_LEVEL


def _differ(sides: list[list[float]], significance: float) -> bool:
    """A two-sided Student's t-test."""
    before, after = sides
    freedom = len(before) + len(after) - 2
    levels = [(side, fmean(side)) for side in sides]
    variance = math.fsum((value - level) ** 2 for side, level in levels for value in side) / freedom
    error = math.sqrt(max(variance, 1e-12) * (1 / len(before) + 1 / len(after)))
    return abs(fmean(after) - fmean(before)) > t_quantile(freedom, 1 - significance / 2) * error

"""From raw samples to the figures in a result. What was not measured stays `None`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median

from orchestrator.results.types import Latency, Launch


def percentile(ordered: Sequence[float], percent: float) -> float:
    """Interpolates linearly between the two nearest samples."""
    position = (len(ordered) - 1) * percent / 100
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


def latency_of(samples: Sequence[float], *, init: float | None, first: float | None) -> Latency:
    ordered = sorted(samples)
    p50, p90, p99 = (percentile(ordered, percent) for percent in (50, 90, 99))
    return Latency(
        init=init, first=first, min=ordered[0], max=ordered[-1], avg=fmean(ordered), p50=p50, p90=p90, p99=p99
    )


def combine(launches: Sequence[Launch]) -> Latency:
    """Pools the launches' samples. A runtime that reports only totals gets no percentiles."""
    each = [launch.latency_ms for launch in launches]
    init, first = over(median, (one.init for one in each)), over(median, (one.first for one in each))
    if launches and all(launch.samples_ms for launch in launches):
        return latency_of([sample for launch in launches for sample in launch.samples_ms], init=init, first=first)
    return Latency(
        init=init,
        first=first,
        min=over(min, (one.min for one in each)),
        max=over(max, (one.max for one in each)),
        avg=over(fmean, (one.avg for one in each)),
    )


def over(summarise: Callable[[list[float]], float], values: Iterable[float | None]) -> float | None:
    """Summarise the values that were measured."""
    measured = [value for value in values if value is not None]
    return summarise(measured) if measured else None

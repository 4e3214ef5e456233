"""The figures of a job's own metrics. Unlike a time, a metric may be zero or negative."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import mean

from orchestrator.results.statistics import half_width
from orchestrator.results.types import Better, Metric

_WIDEST_RATIO = 1e12


def metric_of(samples: list[float], unit: str | None, better: Better) -> Metric:
    metric = Metric(value=mean(samples), unit=unit, better=better, samples=samples)
    if len(samples) > 1:
        margin = half_width(samples) if min(samples) < max(samples) else 0
        metric.low = max(metric.value - margin, 0 if min(samples) >= 0 else -math.inf)  # A rate is never negative.
        metric.high = metric.value + margin
    return metric


def spread_of(samples: Sequence[float]) -> float:
    """Half of the 95% interval of two or more samples, as a share of their average, or else of the largest."""
    size = abs(mean(samples)) if has_ratios(samples) else largest_of(samples)
    return half_width(samples) / size


def has_ratios(values: Sequence[float]) -> bool:
    """Whether all are well above zero, so that one can be told as a multiple of another."""
    return min(values) > max(values) / _WIDEST_RATIO


def largest_of(values: Sequence[float]) -> float:
    """Where there are no ratios, a change is a share of this."""
    return max(map(abs, values)) or 1


def like_times(values: Sequence[float]) -> list[float]:
    """Values for the tests on times, which take logarithms. Where there are no ratios, those then test differences."""
    if has_ratios(values):
        return list(values)
    largest = largest_of(values)
    return [math.exp(value / largest) for value in values]


def change_between(before: float, after: float) -> float:
    both = before, after
    return (after - before) / (before if has_ratios(both) else largest_of(both))

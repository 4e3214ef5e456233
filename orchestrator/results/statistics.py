"""From raw samples to the figures in a result. What was not measured stays `None`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from orchestrator.results.types import Latency, Launch

SIGNIFICANCE = 0.05
FEWEST_LAUNCHES = 3  # It takes this many to call a job unchanged.

# The paired test is sharpest for a change of about twice the noise of one pair.
_PRIOR_PRECISION = 0.25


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
    """Pools the launches' samples. A runtime that reports only totals gets no percentiles.

    Long launches keep too few samples to pool, and bring percentiles of their own.
    """
    each = [launch.latency_ms for launch in launches]
    init, first = over(median, (one.init for one in each)), over(median, (one.first for one in each))
    if launches and all(launch.samples_ms and not launch.inferences for launch in launches):
        return latency_of([sample for launch in launches for sample in launch.samples_ms], init=init, first=first)
    return Latency(
        init=init,
        first=first,
        min=over(min, (one.min for one in each)),
        max=over(max, (one.max for one in each)),
        avg=over(fmean, (one.avg for one in each)),
        p50=over(median, (one.p50 for one in each)),
        p90=over(median, (one.p90 for one in each)),
        p99=over(median, (one.p99 for one in each)),
    )


def over(summarise: Callable[[list[float]], float], values: Iterable[float | None]) -> float | None:
    """Summarise the values that were measured."""
    measured = [value for value in values if value is not None]
    return summarise(measured) if measured else None


def t_quantile(freedom: float, probability: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, probability))


def variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def half_width(values: Sequence[float]) -> float:
    """Of the 95% confidence interval of the mean of two or more values."""
    return t_quantile(len(values) - 1, 0.975) * math.sqrt(variance(values) / len(values))


@dataclass(frozen=True)
class Shift:
    """How far one group of timings lies from another: 0.1 is 10% slower."""

    change: float
    low: float  # This and `high` bound the 95% confidence interval.
    high: float
    p_slower: float  # This is the chance of so large a slowdown if nothing changed.
    p_faster: float


def shift(base: Sequence[float], new: Sequence[float], resolution: float = 0) -> Shift:
    """Welch's t-test on logarithms, since noise grows with the time. Each group needs two or more values.

    Timings that were rounded to `resolution` may all be equal, which must not pass for certainty.
    """
    from scipy.special import stdtr

    logs = [[math.log(value) for value in group] for group in (base, new)]
    floor = max((resolution / 2 / min(*base, *new)) ** 2, 1e-12)
    errors = [max(variance(group), floor) / len(group) for group in logs]
    freedom = sum(errors) ** 2 / sum(error**2 / (len(group) - 1) for error, group in zip(errors, logs, strict=True))
    difference = fmean(logs[1]) - fmean(logs[0])
    error = math.sqrt(sum(errors))
    margin = t_quantile(freedom, 0.975) * error
    low = math.expm1(difference - margin)
    high = math.expm1(min(difference + margin, 50))
    p_slower = float(stdtr(freedom, -difference / error))
    return Shift(math.expm1(difference), low, high, p_slower, 1 - p_slower)


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrects p-values so that the chance of any false alarm among them stays at the chosen level."""
    corrected = [1.0] * len(p_values)
    largest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(largest, 1)
    return corrected


def paired_shift(ratios: Sequence[float], least_noise: float = 0) -> Shift:
    """A t-test on the ratios' logarithms that stays valid however often it is looked at as pairs are added.

    It mixes the likelihood ratio of Student's statistic over a normal prior on the effect. If nothing changed that
    mixture is a martingale, so the chance that it ever reaches 1/p is at most p. The interval holds every change that
    it does not reject at 5%, and is unbounded until there are three pairs.
    """
    logs = [math.log(ratio) for ratio in ratios]
    count = len(logs)
    mean = fmean(logs)
    spread = max(fmean((value - mean) ** 2 for value in logs), least_noise**2, 1e-12)
    weight = count + _PRIOR_PRECISION
    fit = weight * (spread + mean**2) / (weight * spread + _PRIOR_PRECISION * mean**2)
    p_value = math.exp(-max(math.log(_PRIOR_PRECISION / weight) + count * math.log(fit), 0) / 2)
    limit = (0.05**2 * _PRIOR_PRECISION / weight) ** (1 / count)
    room = weight * limit - _PRIOR_PRECISION
    margin = math.sqrt(spread * weight * (1 - limit) / room) if room > 0 else math.inf
    low = math.expm1(mean - margin)
    high = math.expm1(min(mean + margin, 50))
    return Shift(math.expm1(mean), low, high, p_value if mean > 0 else 1, 1 if mean > 0 else p_value)

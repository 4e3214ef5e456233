"""Which variant of a job is best on each device, and whether its lead is real."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from orchestrator.results.comparison import THRESHOLD
from orchestrator.results.metrics import change_between, has_ratios, like_times
from orchestrator.results.statistics import Shift, shift
from orchestrator.results.timings import resolution_of, times_of
from orchestrator.results.types import Better, Result


@dataclass(frozen=True)
class Measure:
    """What a ranking goes by."""

    metric: str | None = None  # It is None for latency, and for a command's time.
    unit: str | None = "ms"
    better: Better = "lower"

    def samples(self, result: Result, *, corrected: bool = False) -> list[float]:
        """One for each launch. A corrected time leaves out what other work cost the launch."""
        if self.metric is None:
            return times_of(result, corrected=corrected)
        found = result.metrics.get(self.metric)
        return found.samples if found and (found.unit, found.better) == (self.unit, self.better) else []


@dataclass(frozen=True)
class Gap:
    """How far a result lies behind the best."""

    ratio: float | None  # The best is this many times as good. A metric that reaches zero has no ratio.
    interval: tuple[float, float] | None  # This is the ratio's 95% interval. One launch gives none.
    is_tie: bool


@dataclass(frozen=True)
class Place:
    result: Result
    value: float
    gap: Gap | None = None  # The first place has none.


@dataclass(frozen=True)
class Ranking:
    """Variants that did the same work on one device."""

    measure: Measure
    places: list[Place]  # The best figure comes first.
    left_out: list[Result]  # These failed, gave wrong outputs or have no figure.

    @property
    def leaders(self) -> list[Place]:
        """The first place, and those that tie with it."""
        return [place for place in self.places if place.gap is None or place.gap.is_tie]

    @property
    def runner_up(self) -> Place | None:
        """The best of those that were beaten."""
        return next((place for place in self.places if place.gap and not place.gap.is_tie), None)

    @property
    def results(self) -> list[Result]:
        return [*(place.result for place in self.places), *self.left_out]


def can_win(result: Result) -> bool:
    return result.status == "ok" and result.verdict.accuracy != "mismatch"


def rankings(results: Iterable[Result], margin: float = THRESHOLD) -> list[Ranking]:
    """One for each set of two or more variants that did the same work on one device.

    A job's variants belong together, as do jobs with the same model, unless their inputs' shapes or durations differ.
    """
    ran = [result for result in results if result.status != "skipped"]
    models: defaultdict[str, set[str | None]] = defaultdict(set)
    for result in ran:
        models[result.job].add(result.settings.get("model"))
    groups: defaultdict[object, list[Result]] = defaultdict(list)
    for result in ran:
        settings = result.settings
        model = settings.get("model") if len(models[result.job]) == 1 else None
        subject = ("model", model) if model else ("job", result.job)
        shapes = tuple(tuple(one["shape"]) for one in settings.get("inputs", []))
        groups[result.device, subject, shapes, settings.get("duration")].append(result)
    return [rank(group, margin) for group in groups.values() if len(group) > 1]


def rank(variants: Sequence[Result], margin: float = THRESHOLD) -> Ranking:
    """A variant ties with the best unless it is behind by more than `margin`, and by more than the noise."""
    measure = _measure_of([result for result in variants if can_win(result)])
    placed = []
    left_out = []
    for result in variants:
        if can_win(result) and (samples := measure.samples(result)):
            placed.append(Place(result, fmean(samples)))
        else:
            left_out.append(result)
    placed.sort(key=lambda place: place.value, reverse=measure.better == "higher")
    behind = [Place(one.result, one.value, _gap(placed[0], one, measure, margin)) for one in placed[1:]]
    return Ranking(measure, [*placed[:1], *behind], left_out)


def _measure_of(variants: Sequence[Result]) -> Measure:
    """Latency if there is any, else the first metric, else the time that a command took."""
    metrics = (Measure(name, one.unit, one.better) for result in variants for name, one in result.metrics.items())
    return Measure() if any(result.latency_ms.avg for result in variants) else next(metrics, Measure())


def _gap(best: Place, other: Place, measure: Measure, margin: float) -> Gap:
    low, high = sorted((best, other), key=lambda place: place.value)
    moved = _shift(low.result, high.result, measure)
    is_real = change_between(low.value, high.value) > margin and (moved is None or moved.low > 0)
    if is_real and "busy" in (low.result.verdict.load, high.result.verdict.load):
        # Other work may have held up only the loser, so the gap must also show without it.
        alone = [fmean(measure.samples(place.result, corrected=True)) for place in (low, high)]
        is_real = change_between(*alone) > margin
    if measure.metric is None and high.value - low.value <= resolution_of(high.result):
        is_real = False
    if not has_ratios([*measure.samples(low.result), *measure.samples(high.result)]):
        return Gap(None, None, not is_real)
    return Gap(high.value / low.value, (1 + moved.low, 1 + moved.high) if moved else None, not is_real)


def _shift(low: Result, high: Result, measure: Measure) -> Shift | None:
    lower = measure.samples(low)
    higher = measure.samples(high)
    if min(len(lower), len(higher)) < 2:
        return None
    if measure.metric is None:
        return shift(lower, higher, max(resolution_of(low), resolution_of(high)))
    values = like_times([*lower, *higher])
    return shift(values[: len(lower)], values[len(lower) :])

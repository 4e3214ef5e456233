"""Comparing a job's own metrics in two results, each in the direction of its `better`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from orchestrator.results import pairs
from orchestrator.results.metrics import change_between, has_ratios, like_times
from orchestrator.results.statistics import FEWEST_LAUNCHES, SIGNIFICANCE, Shift, shift
from orchestrator.results.types import Difference, Outcome, Pairing, Result


def metric_matches(base: Result, new: Result) -> Iterator[MetricMatch]:
    """If a job failed, that is all that its comparison has to say."""
    if base.status == new.status == "ok":
        yield from (MetricMatch(name, base, new) for name in {**new.metrics, **base.metrics})


@dataclass(frozen=True)
class MetricMatch:
    name: str
    base: Result
    new: Result

    @cached_property
    def moved(self) -> Shift | None:
        """As if the metric were a time, so that "slower" is a rise. It is None if no test can be made."""
        if self._obstacle():
            return None
        count = len(self.base.metrics[self.name].samples)
        values = like_times(self._samples)
        return shift(values[:count], values[count:])

    def suspicion(self, threshold: float, *, has_job_changed: bool) -> str | None:
        moved = self.moved
        if not moved or abs(moved.change) <= threshold or self._outcome_of(moved) != "regression":
            return None
        if min(moved.p_slower, moved.p_faster) >= SIGNIFICANCE and not has_job_changed:
            return None
        return f"{self.name} is {abs(_share(moved.change, self._samples)):.1%} {_direction(moved)}"

    def untested(self) -> Difference:
        """All that needs no statistics."""
        before, after = (one.metrics.get(self.name) for one in (self.base, self.new))
        named = after or before
        assert named is not None
        outcome, reason = self._obstacle() or ("inconclusive", "")
        is_alike = before and after and before.unit == after.unit
        return Difference(
            device=self.new.device,
            job=self.new.job,
            params=self.new.params,
            outcome=outcome,
            reason=reason,
            metric=self.name,
            unit=named.unit,
            better=named.better,
            base_value=before.value if before else None,
            new_value=after.value if after else None,
            change=change_between(before.value, after.value) if before and after and is_alike else None,
        )

    def judge(self, difference: Difference, p_value: float, threshold: float) -> None:
        assert self.moved is not None
        _note(difference, self.moved, p_value, self._samples)
        difference.outcome, difference.reason = self._judge_unpaired(self.moved, p_value, threshold)

    def judge_paired(self, difference: Difference, pairing: Pairing, threshold: float) -> None:
        """It follows `judge`, since what worsens both sides of a pair shows only against the stored values."""
        if not (self.moved and (samples := pairing.metrics.get(self.name))):
            return
        as_times = pairs.of_metric(pairing, self.name)
        outcome = pairs.outcome_of(as_times, threshold)
        moved = pairs.shift_in(as_times)
        count = len(samples.new)
        has_moved = outcome in ("regression", "improvement")
        if not has_moved and difference.outcome == "regression":
            if self.new.runtime == "command" or pairing.changed:
                return
            if moved.high < self.moved.low or self.moved.high < moved.low:
                difference.outcome = "drift"
                difference.reason += f", as it now is with the baseline's own files, in {count} pairs"
                return
        _note(difference, moved, pairs.p_value_of(as_times), [*samples.base, *samples.new])
        difference.paired = True
        difference.base_value = fmean(samples.base)
        difference.new_value = fmean(samples.new)
        difference.outcome = self._outcome_of(moved) if has_moved else outcome
        undecided = "" if outcome == "unchanged" else f"{count} pairs cannot rule out a change of {threshold:.0%}"
        difference.reason = _direction(moved) if has_moved else undecided

    @property
    def _samples(self) -> list[float]:
        return [*self.base.metrics[self.name].samples, *self.new.metrics[self.name].samples]

    def _obstacle(self) -> tuple[Outcome, str] | None:
        before, after = (one.metrics.get(self.name) for one in (self.base, self.new))
        if not before:
            return "added", "the baseline did not measure it"
        if not after:
            return "missing", "the new run did not measure it"
        if before.unit != after.unit:
            return "inconclusive", f"its unit went from {before.unit or 'none'} to {after.unit or 'none'}"
        if min(len(before.samples), len(after.samples)) < 2:
            return "inconclusive", "a comparison needs two or more launches in each run; raise 'launches'"
        return None

    def _outcome_of(self, moved: Shift) -> Outcome:
        return "improvement" if _direction(moved) == self.new.metrics[self.name].better else "regression"

    def _judge_unpaired(self, moved: Shift, p_value: float, threshold: float) -> tuple[Outcome, str]:
        launches = min(len(one.metrics[self.name].samples) for one in (self.base, self.new))
        if launches >= FEWEST_LAUNCHES and -threshold <= moved.low and moved.high <= threshold:
            return "unchanged", ""
        if p_value >= SIGNIFICANCE or abs(moved.change) <= threshold:
            return "inconclusive", f"{launches} launches cannot rule out a change of {threshold:.0%}"
        if self._may_be_other_work(moved, threshold):
            return "inconclusive", "other work may explain the change"
        return self._outcome_of(moved), _direction(moved)

    def _may_be_other_work(self, moved: Shift, threshold: float) -> bool:
        """A metric that varies may be a time or a rate, which loses as much as the job was held up."""
        worse = self.new if self._outcome_of(moved) == "regression" else self.base
        if worse.verdict.load != "busy" or len(set(worse.metrics[self.name].samples)) == 1:
            return False
        ratio = max(1 + moved.change, 1 / (1 + moved.change))
        return ratio * (1 - (worse.evidence.load.held_up or 0)) <= 1 + threshold


def _direction(moved: Shift) -> str:
    return "higher" if moved.change > 0 else "lower"


def _note(difference: Difference, moved: Shift, p_value: float, samples: list[float]) -> None:
    difference.change = _share(moved.change, samples)
    difference.low = _share(moved.low, samples)
    difference.high = _share(moved.high, samples)
    difference.p_value = p_value


def _share(change: float, samples: list[float]) -> float:
    """Undoes what `like_times` did to these samples."""
    return change if has_ratios(samples) else math.log1p(change)

"""Comparing scores over a data set in two runs, sample by sample."""

from __future__ import annotations

from collections.abc import Iterable
from statistics import fmean

from orchestrator.results.metrics import change_between
from orchestrator.results.scores import p_lower, unpack
from orchestrator.results.statistics import SIGNIFICANCE, half_width, holm
from orchestrator.results.types import Difference, Outcome, Result


def score_differences(matches: Iterable[tuple[Result | None, Result | None]], threshold: float) -> list[Difference]:
    """The same model gives the same answers, so a significant drop is never put down to drift."""
    differences = []
    tested = []
    for base, new in matches:
        # A job that failed before it was scored has nothing to add to its failure.
        if not (base and new) or not all(one.evaluation or one.status == "ok" for one in (base, new)):
            continue
        if base.evaluation or new.evaluation:
            differences.append(_untested(base, new))
            if not _obstacle(base, new):
                before, after = (unpack(one.evidence.evaluation.scores or "") for one in (base, new))
                tested.append((differences[-1], [now - was for was, now in zip(before, after, strict=True)]))
    lower = holm([p_lower(moves) for _, moves in tested])
    higher = holm([p_lower([-move for move in moves]) for _, moves in tested])
    for (difference, moves), p_drop, p_rise in zip(tested, lower, higher, strict=True):
        _judge(difference, moves, p_drop if fmean(moves) < 0 else p_rise, threshold)
    return differences


def _obstacle(base: Result, new: Result) -> tuple[Outcome, str] | None:
    if not base.evaluation:
        return "added", "the baseline was not scored"
    if not new.evaluation:
        return "missing", "the new run was not scored"
    if base.evaluation.metric != new.evaluation.metric:
        return "inconclusive", f"the baseline was scored by {base.evaluation.metric}"
    if not new.evidence.evaluation.data or base.evidence.evaluation.data != new.evidence.evaluation.data:
        return "inconclusive", "the two were scored on different samples or labels"
    return None


def _untested(base: Result, new: Result) -> Difference:
    score = new.evaluation or base.evaluation
    assert score is not None
    outcome, reason = _obstacle(base, new) or ("unchanged", "")
    difference = Difference(
        device=new.device, job=new.job, params=new.params, outcome=outcome, reason=reason, metric=score.metric
    )
    difference.better = "higher"
    difference.base_value = base.evaluation.value if base.evaluation else None
    difference.new_value = new.evaluation.value if new.evaluation else None
    return difference


def _judge(difference: Difference, moves: list[float], p_value: float, threshold: float) -> None:
    before = difference.base_value or 0
    difference.change = change_between(before, difference.new_value or 0)
    difference.p_value = p_value
    if before and len(moves) > 1:
        margin = half_width(moves) / before
        difference.low = difference.change - margin
        difference.high = difference.change + margin
    if p_value < SIGNIFICANCE:
        difference.outcome = "regression" if fmean(moves) < 0 else "improvement"
        difference.reason = (
            f"{sum(move < 0 for move in moves)} samples got worse, and {sum(move > 0 for move in moves)} better"
        )
    elif max(abs(one or 0) for one in (difference.change, difference.low, difference.high)) > threshold:
        difference.outcome = "inconclusive"
        difference.reason = f"{len(moves):,} samples cannot rule out a change of {threshold:.0%}"

"""Comparing two runs, like with like."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from orchestrator.results import pairs
from orchestrator.results.changes import (
    changes_between,
    changes_of_conditions,
    changes_of_job,
    cpu_operators,
    model_hashes,
)
from orchestrator.results.metric_comparison import MetricMatch, metric_matches
from orchestrator.results.score_comparison import score_differences
from orchestrator.results.statistics import FEWEST_LAUNCHES, SIGNIFICANCE, Shift, holm, shift
from orchestrator.results.timings import resolution_of, times_of
from orchestrator.results.types import Comparison, Difference, Outcome, Pairing, Result, Run

THRESHOLD = 0.05

_OFFLOADED = {"accelerator": 3, "partial": 2, "cpu": 1, "fallback": 0}
# These are regressions even if the baseline failed in some other way.
_WRONG_ANSWERS = ("wrong-output", "cpu-fallback")
_MOVED = ("regression", "improvement")

Match = tuple[Result | None, Result | None]


def compare_runs(base: Run, new: Run, threshold: float = THRESHOLD, *, fail_on_drift: bool = False) -> Comparison:
    before = {result.identity: result for result in base.results}
    matches: list[Match] = [(before.pop(result.identity, None), result) for result in new.results]
    matches += [(result, None) for result in before.values()]
    differences = _differences(matches, base.run_id, threshold)
    return Comparison(
        base=base.run_id, new=new.run_id, threshold=threshold, differences=differences, fail_on_drift=fail_on_drift
    )


def compare_within(run: Run, threshold: float | None = None) -> Comparison | None:
    """The two models of `orch bench --against`, by default at the run's own threshold. None for any other run."""
    by_name = {(result.device, result.job): result for result in run.results}
    newer = [result for result in run.results if "against" in result.settings]
    if not newer:
        return None
    if threshold is None:
        threshold = next((result.pairing.threshold for result in newer if result.pairing), THRESHOLD)
    matches: list[Match] = [(by_name.get((one.device, one.settings["against"])), one) for one in newer]
    differences = _differences(matches, run.run_id, threshold)
    return Comparison(base=run.run_id, new=run.run_id, threshold=threshold, differences=differences)


def suspicion(base: Result, new: Result, threshold: float) -> str | None:
    """Why `new` might be a regression, with no correction for the other jobs. Such a job is worth running again."""
    if problem := _newly_wrong(base, new):
        return problem
    if not base.status == new.status == "ok":
        return None
    # A busy baseline could hide a slowdown, and a job that was changed deserves a second look on less evidence.
    for corrected in (False, True):
        moved = _shift(base, new, corrected=corrected)
        if moved and moved.change > threshold and (moved.p_slower < SIGNIFICANCE or changes_of_job(base, new)):
            return f"{moved.change:.1%} slower"
    for match in metric_matches(base, new):
        if doubt := match.suspicion(threshold, has_job_changed=bool(changes_of_job(base, new))):
            return doubt
    return None


def _differences(matches: Sequence[Match], base_id: str, threshold: float) -> list[Difference]:
    differences = []
    timed = []
    measured: list[tuple[Difference, MetricMatch, Shift]] = []
    for base, new in matches:
        if any(one and one.status != "skipped" for one in (base, new)):
            differences.append(_difference(base, new))
            if base and new and differences[-1].outcome == "inconclusive" and (moved := _shift(base, new)):
                timed.append((differences[-1], base, new, moved))
        for match in metric_matches(base, new) if base and new else ():
            differences.append(match.untested())
            if match.moved:
                measured.append((differences[-1], match, match.moved))

    # Every time and every metric is a chance of a false alarm, so all are corrected together.
    p_values = _corrected(
        [(moved, False) for *_, moved in timed] + [(moved, one.better == "higher") for one, _, moved in measured]
    )
    for (difference, base, new, moved), p_value in zip(timed, p_values, strict=False):
        _note(difference, moved, p_value)
        difference.outcome, difference.reason = _judge_unpaired(base, new, moved, p_value, threshold)
        if (pairing := _pairing_of(base, new, base_id)) and pairing.ratios:
            _judge_paired(difference, new, pairing, threshold)
        _judge_drift(difference, base, new)
    for (difference, match, _), p_value in zip(measured, p_values[len(timed) :], strict=True):
        match.judge(difference, p_value, threshold)
        if pairing := _pairing_of(match.base, match.new, base_id):
            match.judge_paired(difference, pairing, threshold)
        _judge_drift(difference, match.base, match.new)
    return [*differences, *score_differences(matches, threshold)]


def _corrected(shifts: Sequence[tuple[Shift, bool]]) -> list[float]:
    """Each shift comes with whether a rise is good, and gets the p-value of the direction in which it went."""
    worse = holm([moved.p_faster if is_rise_good else moved.p_slower for moved, is_rise_good in shifts])
    better = holm([moved.p_slower if is_rise_good else moved.p_faster for moved, is_rise_good in shifts])
    return [
        p_better if (moved.change > 0) == is_rise_good else p_worse
        for (moved, is_rise_good), p_worse, p_better in zip(shifts, worse, better, strict=True)
    ]


def _pairing_of(base: Result, new: Result, base_id: str) -> Pairing | None:
    """Both sides of `--against` are in one run, whose other results did not take turns with this one."""
    is_with_base = new.pairing and new.pairing.run_id == base_id and new.settings.get("against", base.job) == base.job
    return new.pairing if is_with_base else None


def _judge_drift(difference: Difference, base: Result, new: Result) -> None:
    # A result that lists no files cannot show that they are the same.
    is_same_model = new.runtime != "command" and base.files and new.files and not changes_between(base, new)
    if difference.outcome in _MOVED and is_same_model:
        difference.outcome = "drift"
        difference.reason += ", with the same files, settings, versions and OS"


def _note(difference: Difference, moved: Shift, p_value: float) -> None:
    difference.change = moved.change
    difference.low = moved.low
    difference.high = moved.high
    difference.p_value = p_value


def _judge_unpaired(base: Result, new: Result, moved: Shift, p_value: float, threshold: float) -> tuple[Outcome, str]:
    launches = min(len(base.launches), len(new.launches))
    busy = [side for side, one in (("the baseline", base), ("the new run", new)) if one.verdict.load == "busy"]
    corrected = _shift(base, new, corrected=True) or moved
    is_hidden = busy and abs(corrected.change) > threshold  # Other work can make up for a change, as well as feign one.
    if launches >= FEWEST_LAUNCHES and -threshold <= moved.low and moved.high <= threshold and not is_hidden:
        return "unchanged", ""
    if busy:
        return "inconclusive", f"other work held up {' and '.join(busy)}"
    if p_value >= SIGNIFICANCE or abs(moved.change) <= threshold:
        return "inconclusive", f"{launches} launches cannot rule out a change of {threshold:.0%}"
    if abs(corrected.change) <= threshold or corrected.change * moved.change < 0:
        return "inconclusive", "other work may explain the change"
    return ("regression", "slower") if moved.change > 0 else ("improvement", "faster")


def _judge_paired(difference: Difference, new: Result, pairing: Pairing, threshold: float) -> None:
    """Pairs show what a change to the job did. What slows both sides alike shows only against the stored times."""
    outcome = pairs.outcome_of(pairing, threshold)
    moved = pairs.shift_in(pairing)
    count = len(pairing.ratios)
    if outcome not in _MOVED and difference.outcome == "regression" and "against" not in new.settings:
        if new.runtime == "command" or pairing.changed:
            return
        if moved.high < (difference.low or 0):
            difference.outcome = "drift"
            difference.reason = f"slower, as the baseline's own files now are: {moved.change:+.1%} in {count} pairs"
            return
    _note(difference, moved, pairs.p_value_of(pairing))
    difference.paired = True
    difference.base_ms = fmean(pairing.base_ms)
    difference.new_ms = fmean(pairing.new_ms)
    difference.outcome = outcome
    undecided = f"{count} pairs cannot rule out a change of {threshold:.0%}"
    difference.reason = {"regression": "slower", "improvement": "faster", "unchanged": ""}.get(outcome, undecided)


def _difference(base: Result | None, new: Result | None) -> Difference:
    """All that needs no statistics."""
    named = new or base
    assert named is not None
    outcome, reason = _by_status(base, new)
    difference = Difference(device=named.device, job=named.job, params=named.params, outcome=outcome, reason=reason)
    times = (times_of(one) if one else [] for one in (base, new))
    difference.base_ms, difference.new_ms = (fmean(each) if each else None for each in times)
    if base and new:
        difference.changed = [*changes_between(base, new), *changes_of_conditions(base, new)]
    return difference


def _by_status(base: Result | None, new: Result | None) -> tuple[Outcome, str]:
    if new is None or new.status == "skipped":
        return "missing", new.error.message if new and new.error else "it is not in the new run"
    if base is None or base.status == "skipped":
        return "added", "it did not run in the baseline"
    if problem := _newly_wrong(base, new):
        return "regression", problem
    if base.status == "failed":
        return ("still-failing", "") if new.status == "failed" else ("improvement", "it no longer fails")
    return "inconclusive", "a comparison needs two or more timed launches in each run"


def _newly_wrong(base: Result, new: Result) -> str | None:
    old_code, code = (one.error.code if one.error else "an error" for one in (base, new))
    newly_wrong = base.status == "failed" and code in _WRONG_ANSWERS and code != old_code
    if new.status == "failed" and (base.status == "ok" or newly_wrong):
        return f"it now fails with {code}"
    was = base.verdict.placement
    now = new.verdict.placement
    if was in _OFFLOADED and now in _OFFLOADED and _OFFLOADED[now] < _OFFLOADED[was]:
        return f"its placement went from {was} to {now}"
    before, after = cpu_operators(base), cpu_operators(new)
    # A count of 0 means that the runtime did not list them. Another model may rightly have more.
    if was == now == "partial" and 0 < before < after and model_hashes(base) == model_hashes(new):
        return f"it leaves {after} operators to the CPU, up from {before}"
    return None


def _shift(base: Result, new: Result, *, corrected: bool = False) -> Shift | None:
    groups = times_of(base, corrected=corrected), times_of(new, corrected=corrected)
    return shift(*groups, resolution=resolution_of(new)) if min(map(len, groups)) >= 2 else None

"""Judging a variant that is scored once and launched several times, and what its result tells the search."""

from __future__ import annotations

from statistics import median

from orchestrator.errors import JobError, OrchError
from orchestrator.results.timings import times_of
from orchestrator.results.tunings import CANNOT_BE_SCORED, NO_DATA
from orchestrator.results.types import Result
from orchestrator.runtimes.samples import require_engine
from orchestrator.sweep.job.stage import StagedJob
from orchestrator.sweep.job.trial import Trial
from orchestrator.sweep.tuning.race import spread_of
from orchestrator.sweep.tuning.search import Figures

_COSINE_DIGITS = 4  # Beyond these, outputs differ only by the order of their sums.


def judge_with_score(trial: Trial, earlier: Result | None, *, scores: bool, is_lossy: bool) -> None:
    """The variant keeps the score of its `earlier` result. If that has none, it gets one if this stage `scores`."""
    result = trial.result
    has_data = trial.task.evaluation is not None
    obstacle = _why_no_samples(trial.job) if has_data and trial.job else None
    if earlier and earlier.evaluation:
        result.evaluation = earlier.evaluation
        result.evidence.evaluation = earlier.evidence.evaluation
    elif obstacle:
        result.warnings.append(CANNOT_BE_SCORED)
    elif scores:
        trial.evaluate()
    trial.judge()
    if has_data and not (result.evaluation or obstacle):
        _leave_to_the_score(result)
    elif is_lossy and result.status == "ok" and obstacle:
        fix = "Tune without --data, so that the output check alone judges it."
        trial.fail(JobError("unchecked", f"it rounds the model, and cannot be scored: {obstacle}", fix))
    elif is_lossy and result.status == "ok" and not result.evaluation and result.verdict.accuracy == "unchecked":
        problem = f"it rounds the model, and its outputs could not be checked: {result.evidence.accuracy.reason}"
        trial.fail(JobError("unchecked", problem, "Give --data, or a real input with --input."))
    elif is_lossy and result.status == "ok" and not has_data:
        result.warnings.append(NO_DATA)
    if result.status == "ok" and not times_of(result):
        trial.fail(JobError("incomplete-output", "its launches gave no time", "Time it with `orch bench`."))


def figures_of(result: Result, *, has_data: bool) -> Figures:
    if result.error:
        return Figures(fault=result.error.code)
    score = result.evaluation
    if score and score.reference_value is not None:
        loss = max(score.reference_value - score.value, 0)
    else:
        loss = 0 if has_data else round(1 - (result.evidence.accuracy.cosine or 1), _COSINE_DIGITS)
    # The average of one short launch is at the mercy of one slow inference.
    times = times_of(result, corrected=True)
    steadied = min(times[0], result.latency_ms.p50 or times[0]) if len(times) == 1 else median(times)
    return Figures(
        ms=max(steadied, result.latency_ms.min or 0),  # Allowing for other work can overshoot in a short launch.
        spread=spread_of(times),
        size=(result.standing and result.standing.size_bytes) or 0,
        memory=result.peak_memory_mb or 0,
        loss=loss,
        needs_score=has_data and not score and CANNOT_BE_SCORED not in result.warnings,
    )


def _why_no_samples(job: StagedJob) -> str | None:
    build = job.binding.job.build
    try:
        originals = build.origin.required_inputs() if build else job.task.job.inputs
        require_engine(job.binding, job.task.runtime.name, originals)
    except OrchError as error:
        return error.message
    return None


def _leave_to_the_score(result: Result) -> None:
    """A quantized model need not suit random values, so one that differs on them is not yet wrong."""
    evidence = result.evidence.accuracy
    if result.verdict.accuracy == "mismatch" and evidence.precision == "int8" and len(result.outputs) == 1:
        result.status = "ok"
        result.error = None
        result.verdict.accuracy = "unchecked"
        evidence.reason = f"{evidence.reason}; only a score over the data set could decide"

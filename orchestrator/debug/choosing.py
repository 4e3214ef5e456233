"""Picking one result of a run."""

from __future__ import annotations

from orchestrator.errors import InputError, suggest
from orchestrator.reports.labels import short_value
from orchestrator.reports.words import full_label, job_label
from orchestrator.results.types import Result, Run


def choose_result(run: Run, job: str | None, device: str | None, preferred: str | None = None) -> Result:
    """`job` is a name, with parameters if need be. Of several results, a lone failure is the one meant.

    The job must have run on `device`. The result from `preferred` is taken only if there is one.
    """
    words = set((job or "").split())
    labels = {id(result): job_label(result.job, result.params) for result in run.results}
    spellings = {id(one): _spellings(one) for one in run.results}
    named = [
        one
        for one in run.results
        if job in (None, one.job) or (one.job in words and words <= set(" ".join(spellings[id(one)]).split()))
    ]
    # A whole label means that one job, even if its words are among another's.
    named = [one for one in run.results if job != one.job and job in spellings[id(one)]] or named
    if not named:
        raise InputError(f"run {run.run_id} has no job '{job}'", suggest(job or "", labels.values()))
    if device and device not in (devices := {one.device for one in named}):
        raise InputError(f"run {run.run_id} has no such result from '{device}'", suggest(device, devices))
    found = [one for one in named if one.device == (device or preferred)] or named
    ran = [one for one in found if one.status != "skipped"] or found
    failed = [one for one in ran if one.status == "failed"]
    if len(ran) == 1 or len(failed) == 1:
        return (failed or ran)[0]
    options = "; ".join(f"'{labels[id(one)]}' on {one.device}" for one in ran[:8])
    raise InputError(
        f"{len(ran)} results match: {options}",
        "Name the job with its parameters, in quotes, and the device that ran it: --from NAME, or for "
        "`orch diverge`, RUN/JOB/DEVICE.",
    )


def _spellings(result: Result) -> tuple[str, ...]:
    """The label that reports show, and those with JSON values, short or whole, which scripts may hold."""
    short = {axis: short_value(value) for axis, value in result.params.items()}
    return job_label(result.job, result.params), full_label(result.job, short), full_label(result.job, result.params)

"""The last step of a job: its figures and verdicts. It needs nothing more from the device."""

from __future__ import annotations

from pathlib import Path

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import JobError
from orchestrator.results.types import AccuracyEvidence, Verdict
from orchestrator.sweep.job.stage import StagedJob
from orchestrator.sweep.planning.fixed_files import unchanged
from orchestrator.sweep.verdicts.accuracy import judge_accuracy
from orchestrator.sweep.verdicts.evaluation import require_score
from orchestrator.sweep.verdicts.summary import require_budget, require_placement, summarise


def judge(job: StagedJob) -> None:
    """Completes the job's result, and raises `JobError` if the launches ran but the job still fails."""
    summarise(job.result, job.measurements, job.spec)
    _require_collected(job)
    require_placement(job.result, job.spec)
    _judge_outputs(job)
    require_score(job.result, job.spec.evaluate)
    require_budget(job.result, job.spec.budget)


def _judge_outputs(job: StagedJob) -> None:
    # Only the first launch brings the outputs back.
    try:
        with unchanged(*([job.task.fixed_model] if job.spec.check is not False else [])):
            judge_accuracy(job.result, job.binding.job, job.measurements[0], job.context.toolchains)
    except JobError as error:
        if error.code == "file-changed":  # The outputs were compared with another model's.
            job.result.verdict.accuracy = Verdict().accuracy
            job.result.evidence.accuracy = AccuracyEvidence(reason=error.message)
        raise


def _require_collected(job: StagedJob) -> None:
    """It goes by what the device sent, since the artefacts also hold orch's own files."""
    numbers = [one.number for one in [*job.result.launches, *job.result.discarded_launches]]
    launches = [LaunchFiles(Path(job.result.artifacts, f"launch-{number}")) for number in numbers]
    for pattern in job.spec.collect:
        if all(pattern in launch.unmatched for launch in launches):
            fix = "Have the job write it in its own folder, or correct 'collect'."
            raise JobError("incomplete-output", f"the job left no '{pattern}' to collect", fix)

"""The last step of a job: its figures and verdicts. It needs nothing more from the device."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from pathlib import Path

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import JobError
from orchestrator.host.cores import CORES
from orchestrator.results.types import AccuracyEvidence, Verdict
from orchestrator.spec.playbook import CheckSpec
from orchestrator.sweep.job.stage import StagedJob
from orchestrator.sweep.planning.fixed_files import unchanged
from orchestrator.sweep.verdicts.accuracy import expected_outputs, judge_accuracy
from orchestrator.sweep.verdicts.evaluation import require_score
from orchestrator.sweep.verdicts.summary import require_budget, require_placement, summarise

_LARGE_OUTPUT_BYTES = 1 << 20


def judge(job: StagedJob) -> None:
    """Completes the job's result, and raises `JobError` if the launches ran but the job still fails."""
    summarise(job.result, job.measurements, job.spec)
    _require_collected(job)
    require_placement(job.result, job.spec)
    with CORES.working() if has_large_outputs(job) else nullcontext():
        _judge_outputs(job)
    require_score(job.result, job.spec.evaluate)
    require_budget(job.result, job.spec.budget)


def has_outputs_to_check(job: StagedJob) -> bool:
    """Only its first launch tells, since some runtimes return none."""
    tensors = job.measurements[0].tensors if job.measurements else []
    return job.spec.check is not False and any(tensor is not None for tensor in tensors)


def has_large_outputs(job: StagedJob) -> bool:
    """Whether comparing them takes the host long enough to matter."""
    return sum(tensor.nbytes for tensor in job.measurements[0].tensors if tensor is not None) > _LARGE_OUTPUT_BYTES


def make_reference(job: StagedJob) -> None:
    """Leaves the right outputs in the host's cache, where `judge` finds them. That also reports what fails here."""
    with suppress(Exception), CORES.working(), unchanged(job.task.fixed_model):
        job.context.stop_if_cancelled()
        expected_outputs(job.binding.job, job.spec.check or CheckSpec(), job.context.toolchains, AccuracyEvidence())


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

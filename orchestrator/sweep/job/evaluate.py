"""A job's samples, run on its device once the timed launches are over, and scored on the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import DeviceError, JobError
from orchestrator.host.removal import remove
from orchestrator.models.building.layouts import in_source_layout
from orchestrator.models.checking.reference import NoReference
from orchestrator.models.evaluating.answers import ANSWERS, Answer, by_sample, read_answers
from orchestrator.models.evaluating.chunks import Chunk, converted_chunk
from orchestrator.results import scores as statistics
from orchestrator.results.types import Evaluation
from orchestrator.runtimes.failures import process_failure
from orchestrator.runtimes.samples import samples_bundle
from orchestrator.sweep.job.launch import see_through
from orchestrator.sweep.job.stage import StagedJob
from orchestrator.sweep.planning.fixed_files import unchanged

FOLDER = "evaluation"  # The logs of its last launch are kept in this folder of the artefacts.
MOST_ANSWER_BYTES = 1 << 30  # The device holds a launch's answers until it ends.
_SLOWDOWN = 5  # The deadline allows each inference this many times its timed average.
_HANDLING_S = 0.1  # It also allows this long to feed each one and save its outputs.


def evaluate(job: StagedJob) -> None:
    """Sets the result's `evaluation`, if the job asks for one."""
    scorer = job.scorer
    if scorer is None:
        return
    samples = scorer.samples
    evidence = job.result.evidence.evaluation
    scores: list[float] = []
    for inferences, file in _launches(job, _converted(job)):
        answers = by_sample(_restored(job, file, inferences), samples.batch, samples.count - len(scores))
        with unchanged(*([job.task.evaluation.fixed_script] if job.task.evaluation else [])):
            scores += scorer.scores(answers, len(scores))
        evidence.launches += 1
    low, high = statistics.interval_of(scores)
    job.result.evaluation = Evaluation(
        metric=scorer.spec.metric_name,
        value=fmean(scores),
        low=low,
        high=high,
        reference_value=scorer.reference_value,
        samples=len(scores),
    )
    evidence.data = samples.key
    evidence.scores = statistics.pack(scores)
    job.result.warnings += scorer.warnings()
    if not isinstance(samples.reference, NoReference):
        evidence.reference = samples.reference.name


def _converted(job: StagedJob) -> list[Chunk]:
    assert job.scorer is not None
    samples = job.scorer.samples
    job.context.step(job.task, "syncing samples")
    chunks = []
    for chunk in samples.chunks:
        job.context.stop_if_cancelled()
        chunks.append(converted_chunk(chunk, samples.inputs, job.binding.fed_inputs))
    return chunks


def _launches(job: StagedJob, chunks: list[Chunk]) -> Iterator[tuple[int, Path]]:
    """Each launch's count of inferences, and its answers. One launch takes all, if the device has room for them."""
    room = job.task.device.spec.cache_limit - sum(blob.size for blob in job.binding.bundle.blobs.values())
    if (size := sum(chunk.size for chunk in chunks)) > room:
        job.result.warnings.append(
            f"the samples take {size / 1e6:,.0f} MB, so each job pushes them again: raise the device's 'cache_limit'"
        )
    answer_bytes = sum(tensor.nbytes for tensor in job.measurements[0].tensors if tensor is not None)
    artifacts = Path(job.result.artifacts, FOLDER)
    while chunks:
        part = _first_that_fit(chunks, room, MOST_ANSWER_BYTES // max(answer_bytes, 1))
        try:
            files = _launch(job, part, artifacts)
            yield sum(chunk.inferences for chunk in part), files.folder / ANSWERS
            chunks = chunks[len(part) :]
        except JobError as error:
            if isinstance(error, DeviceError) or error.code != "no-space" or len(part) == 1:
                raise
            room = sum(chunk.size for chunk in part) // 2
        finally:
            (artifacts / "launch-1" / ANSWERS).unlink(missing_ok=True)


def _first_that_fit(chunks: Sequence[Chunk], room: int, inferences: int) -> Sequence[Chunk]:
    for count, chunk in enumerate(chunks):
        room -= chunk.size
        inferences -= chunk.inferences
        if count and min(room, inferences) < 0:
            return chunks[:count]
    return chunks


def _launch(job: StagedJob, chunks: Sequence[Chunk], artifacts: Path) -> LaunchFiles:
    """It has a folder of its own on the device, so that the job's recipe and its replay need no samples."""
    pushed_before = job.result.bytes_pushed

    def on_sent(sent: int, total: int) -> None:
        job.context.stop_if_cancelled()
        job.result.bytes_pushed = pushed_before + sent
        job.context.observer.transfer(job.task, sent, total)

    inferences = sum(chunk.inferences for chunk in chunks)
    each_s = _SLOWDOWN * (job.measurements[0].latency.avg or 0) / 1000 + _HANDLING_S
    timeout = job.spec.timeout + inferences * each_s
    remove(artifacts / "launch-1")
    artifacts.mkdir(exist_ok=True)
    with unchanged(*job.task.fixed):
        bundle = samples_bundle(job.binding.bundle, chunks)
        folder = job.keeper.session().workspace.stage(bundle, on_sent)
    try:
        job.context.step(job.task, f"evaluating: {inferences:,} inferences")
        files = see_through(replace(job, folder=folder), 1, timeout, artifacts, [])
    finally:
        folder.release()
    job.context.stop_if_cancelled()
    if files.exit_status is None:
        fix = f"Raise the job's 'timeout', or see where it hung in {files.folder}."
        raise JobError("timeout", f"the evaluation was stopped after {timeout:.0f} s", fix)
    if files.exit_status != 0:
        try:
            job.binding.read(files)  # The runtime knows best why its launch failed.
            raise process_failure(files, "the agent")
        except JobError as error:
            raise JobError(error.code, f"while evaluating: {error.message}", error.fix) from error
    return files


def _restored(job: StagedJob, file: Path, inferences: int) -> Iterator[Answer]:
    """The answers as the source model would give them."""
    model = job.binding.job.model
    for answer in read_answers(file, inferences):
        if not answer:
            raise JobError("incomplete-output", "the runtime returns no outputs to score", "Remove 'evaluate'.")
        yield [in_source_layout(model, at, job.binding.restore(at, output)) for at, output in enumerate(answer)]

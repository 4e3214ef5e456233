"""The second step of a job: one launch at a time, for as long as it needs more."""

from __future__ import annotations

import time
from contextlib import nullcontext, suppress
from pathlib import Path

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.pinning import check_pinning
from orchestrator.devices.remote.load import is_busy, read_load
from orchestrator.devices.remote.sensors import read_sensors, throttling_signs
from orchestrator.errors import DeviceError, JobError, LaunchLost
from orchestrator.models.building.layouts import in_source_layout
from orchestrator.results.types import Launch
from orchestrator.runtimes.base import Measurement
from orchestrator.runtimes.long_launch import note_long_launch
from orchestrator.sweep.device.session import Session
from orchestrator.sweep.job.stage import StagedJob
from orchestrator.sweep.metrics.reading import read_metrics
from orchestrator.sweep.verdicts.metrics import spreads_of
from orchestrator.sweep.verdicts.stability import STABLE_WITHIN, interval_of

MOST_LAUNCHES = 1000
# This is the budget of a job that says nothing about its launches.
SETTLING_LAUNCHES = 15
SETTLING_S = 30.0
MOST_DROPS = 20
FEWEST_FOR_STABILITY = 3  # Two launches can agree by luck.


def needs_launch(job: StagedJob) -> bool:
    """Whether it has had fewer launches than it asked for, or wants more to make its timing stable."""
    launches = job.result.launches
    if len(launches) < job.task.launches:
        return True
    if job.spec.duration:
        return False
    if launches[0].latency_ms.avg is None and not (job.spec.metrics and job.spec.stability.within):
        return False
    if job.spec.launches is None and "stability" not in job.spec.model_fields_set:
        if sum(is_busy(launch.load) for launch in launches) > len(launches) / 2:
            return False  # More of the same would not make it trusted.
        within, most, seconds = STABLE_WITHIN, SETTLING_LAUNCHES, SETTLING_S
    elif job.spec.stability.within is not None:
        within, most, seconds = job.spec.stability.within, MOST_LAUNCHES, job.spec.stability.budget
    else:
        return False
    if len(launches) >= most or time.monotonic() - job.staged_at >= seconds:
        return False
    widest = max([interval_of(launches).half_width or 0, *spreads_of(launches).values()])
    return len(launches) < FEWEST_FOR_STABILITY or widest > within


def launch(job: StagedJob) -> None:
    """Run the job once. A throttled or busy launch is set aside, up to the job's retries for each."""
    launch_and_keep(job)
    last = job.result.launches[-1]
    discarded = job.result.discarded_launches
    # A command may have side effects, and a long launch takes long, so they are repeated only on request.
    is_cheap = bool(job.task.runtime.formats) and not job.spec.duration
    if last.throttled and job.spec.duration:
        return  # Heat is what it measures.
    if last.throttled:
        retries, default = job.spec.thermal.retries, 2
        used = sum(bool(one.throttled) for one in discarded)
    elif is_busy(last.load):
        retries, default = job.spec.load.retries, job.task.launches
        used = sum(not one.throttled for one in discarded)
    else:
        return
    if used < (retries if retries is not None else default if is_cheap else 0):
        discarded.append(job.result.launches.pop())


def launch_and_keep(job: StagedJob) -> None:
    """Run the job once, when the device is cool enough."""
    result = job.result
    thermal = job.spec.thermal

    def pause(seconds: float, why: str) -> None:
        job.context.step(job.task, why)
        job.context.pause(seconds)

    try:
        session = job.keeper.session()
        result.evidence.thermal.waited_s += round(session.cooling.wait(job.folder, thermal, pause), 1)
        job.measurements.append(_measure(job, session, len(job.measurements) + 1))
    except JobError as error:
        if result.launches and not isinstance(error, DeviceError):
            with suppress(DeviceError):
                job.folder.diagnose(Path(result.artifacts))
        raise


def _measure(job: StagedJob, session: Session, number: int) -> Measurement:
    spec = job.spec
    count = len(job.result.launches) + 1
    job.context.step(job.task, f"launch {count}/{max(count, job.task.launches)}")
    started_s = round(time.monotonic() - job.staged_at, 2)
    with session.clocks.locked(job.folder.end_of(number), spec.deadline_s) if spec.lock_clocks else nullcontext():
        files = see_through(job, number, spec.deadline_s, Path(job.result.artifacts), job.binding.bundle.collect)
    job.context.stop_if_cancelled()

    job.result.warnings += [f"while collecting: {problem}" for problem in files.problems]
    record = Launch(number=number, started_s=started_s, exit_status=files.exit_status)
    record.sensors = session.cooling.zones.sift(read_sensors(files.text("sensors.log")), time.monotonic())
    job.result.evidence.thermal.left_out |= session.cooling.zones.left_out
    record.throttled = throttling_signs(record.sensors, spec.thermal.hot)
    record.load = read_load(files.text("sensors.log"), spec.cores)
    job.result.launches.append(record)
    check_pinning(spec, files, job.result)
    if record.exit_status is None:
        fix = f"Raise the job's 'timeout', or see where it hung in {files.folder}."
        raise JobError("timeout", f"launch {number} was stopped after {spec.deadline_s:g} s", fix)

    wall = files.envelope.get("wall_ms")
    record.wall_ms = wall if isinstance(wall, int | float) else None
    measurement = job.binding.read(files)
    measurement.tensors = [
        None if tensor is None else in_source_layout(job.binding.job.model, index, tensor)
        for index, tensor in enumerate(measurement.tensors)
    ]
    record.latency_ms = measurement.latency
    record.samples_ms = measurement.samples_ms
    note_long_launch(record, files)
    record.peak_memory_mb = measurement.peak_memory_mb
    record.details = measurement.launch_details
    record.metrics = read_metrics(spec.metrics, files)
    if (npu_c := record.details.get("npu_temperature_c")) and npu_c >= spec.thermal.hot:
        record.throttled.append(f"the NPU is at {npu_c:g} °C")
    return measurement


def see_through(job: StagedJob, number: int, timeout: float, artifacts: Path, collect: list[str]) -> LaunchFiles:
    """The job outlives a dropped link, so it is collected afterwards instead of being started again."""
    drops = 0
    runs_until = time.monotonic() + timeout
    while True:
        try:
            return job.folder.launch(number, timeout, artifacts, collect)
        except DeviceError as error:
            job.context.stop_if_cancelled()
            drops += 1
            if isinstance(error, LaunchLost) or (drops > MOST_DROPS and time.monotonic() > runs_until):
                raise
            job.result.warnings.append(f"the link dropped during launch {number}, which ran on")
            job.keeper.note_fault(error)
            job.keeper.mend()

"""The second step of a job: one launch at a time, for as long as it needs more."""

from __future__ import annotations

import time
from contextlib import nullcontext, suppress
from pathlib import Path

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.pinning import check_pinning
from orchestrator.devices.remote.sensors import read_sensors, throttling_signs
from orchestrator.errors import DeviceError, JobError, LaunchLost
from orchestrator.results.types import Launch
from orchestrator.runtimes.base import Measurement
from orchestrator.sweep.device.session import Session
from orchestrator.sweep.job.stage import StagedJob
from orchestrator.sweep.verdicts.summary import interval_of

MOST_LAUNCHES = 1000
MOST_DROPS = 20
FEWEST_FOR_STABILITY = 3  # Two launches can agree by luck.


def needs_launch(job: StagedJob) -> bool:
    """Whether it has had fewer launches than it asked for, or wants more to make its timing stable."""
    launches = job.result.launches
    wanted = job.spec.stability
    if len(launches) < job.task.launches:
        return True
    if wanted.within is None or launches[0].latency_ms.avg is None:
        return False
    if len(launches) >= MOST_LAUNCHES or time.monotonic() - job.staged_at >= wanted.budget:
        return False
    return len(launches) < FEWEST_FOR_STABILITY or (interval_of(launches).half_width or 0) > wanted.within


def launch(job: StagedJob) -> None:
    """Run the job once, when the device is cool enough. A throttled launch is set aside, up to the job's retries."""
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
    retries = (2 if job.task.runtime.formats else 0) if thermal.retries is None else thermal.retries
    if result.launches[-1].throttled and len(result.discarded_launches) < retries:
        result.discarded_launches.append(result.launches.pop())


def _measure(job: StagedJob, session: Session, number: int) -> Measurement:
    spec = job.spec
    count = len(job.result.launches) + 1
    job.context.step(job.task, f"launch {count}/{max(count, job.task.launches)}")
    started_s = round(time.monotonic() - job.staged_at, 2)
    with session.clocks.locked(job.folder.end_of(number), spec.timeout) if spec.lock_clocks else nullcontext():
        files = _see_through(job, number)
    job.context.stop_if_cancelled()

    job.result.warnings += [f"while collecting: {problem}" for problem in files.problems]
    record = Launch(number=number, started_s=started_s, exit_status=files.exit_status)
    record.sensors = session.cooling.zones.sift(read_sensors(files.text("sensors.log")), time.monotonic())
    job.result.evidence.thermal.left_out |= session.cooling.zones.left_out
    record.throttled = throttling_signs(record.sensors, spec.thermal.hot)
    job.result.launches.append(record)
    check_pinning(spec, files, job.result)
    if record.exit_status is None:
        fix = f"Raise the job's 'timeout', or see where it hung in {files.folder}."
        raise JobError("timeout", f"launch {number} was stopped after {spec.timeout:g} s", fix)

    wall = files.envelope.get("wall_ms")
    record.wall_ms = wall if isinstance(wall, int | float) else None
    measurement = job.binding.read(files)
    record.latency_ms = measurement.latency
    record.samples_ms = measurement.samples_ms
    record.peak_memory_mb = measurement.peak_memory_mb
    record.details = measurement.launch_details
    if (npu_c := record.details.get("npu_temperature_c")) and npu_c >= spec.thermal.hot:
        record.throttled.append(f"the NPU is at {npu_c:g} °C")
    return measurement


def _see_through(job: StagedJob, number: int) -> LaunchFiles:
    """The job outlives a dropped link, so it is collected afterwards instead of being started again."""
    drops = 0
    while True:
        try:
            return job.folder.launch(number, job.spec.timeout, Path(job.result.artifacts), job.binding.bundle.collect)
        except DeviceError as error:
            job.context.stop_if_cancelled()
            drops += 1
            if isinstance(error, LaunchLost) or drops > MOST_DROPS:
                raise
            job.result.warnings.append(f"the link dropped during launch {number}, which ran on")
            job.keeper.note_fault(error)
            job.keeper.mend()

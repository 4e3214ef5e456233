"""A staged job's launches: as many as were asked for, again if throttled, and more until the timing is stable."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.sensors import read_sensors, throttling_signs
from orchestrator.devices.tuning import check_tuning
from orchestrator.errors import DeviceError, JobError, LaunchLost
from orchestrator.results.types import Launch, Result
from orchestrator.runtimes.base import Measurement
from orchestrator.sweep.connection import Connection
from orchestrator.sweep.context import Context
from orchestrator.sweep.judge import interval_of
from orchestrator.sweep.plan import Task

MOST_LAUNCHES = 1000
MOST_DROPS = 20
FEWEST_FOR_STABILITY = 3  # two that agree by luck would end the job


@dataclass
class Launches:
    task: Task
    connection: Connection
    context: Context
    result: Result
    collect: list[str]
    measure: Callable[[LaunchFiles], Measurement]
    _started: float = field(default_factory=time.monotonic)

    def run(self) -> list[Measurement]:
        """The measurements of all launches, repeated ones included: only the first has the outputs."""
        result, thermal = self.result, self.task.job.spec.thermal
        retries = (2 if self.task.runtime.formats else 0) if thermal.retries is None else thermal.retries
        session = self.connection.session()
        measurements: list[Measurement] = []
        while len(result.launches) < self.task.launches or self._needs_more():
            result.evidence.thermal.waited_s += round(session.cooling.wait(thermal, self._pause), 1)
            measurements.append(self._launch(len(measurements) + 1))
            if result.launches[-1].throttled and len(result.discarded_launches) < retries:
                result.discarded_launches.append(result.launches.pop())
        return measurements

    def _needs_more(self) -> bool:
        launches, wanted = self.result.launches, self.task.job.spec.stability
        if wanted.within is None or launches[0].latency_ms.avg is None:
            return False
        if len(launches) >= MOST_LAUNCHES or time.monotonic() - self._started >= wanted.budget:
            return False
        return len(launches) < FEWEST_FOR_STABILITY or (interval_of(launches).half_width or 0) > wanted.within

    def _launch(self, number: int) -> Measurement:
        spec, count = self.task.job.spec, len(self.result.launches) + 1
        self.context.step(self.task, f"launch {count}/{max(count, self.task.launches)}")
        started_s = round(time.monotonic() - self._started, 2)
        files = self._see_through(number)
        self.context.stop_if_cancelled()
        self.result.warnings += [f"while collecting: {problem}" for problem in files.problems]
        launch = Launch(number=number, started_s=started_s, exit_status=files.exit_status)
        launch.sensors = read_sensors(files.text("sensors.log"))
        launch.throttled = throttling_signs(launch.sensors, spec.thermal.hot)
        self.result.launches.append(launch)
        check_tuning(spec, files, self.result)
        if launch.exit_status is None:
            fix = f"Raise the job's 'timeout', or see where it hung in {files.folder}."
            raise JobError("timeout", f"launch {number} was stopped after {spec.timeout:g} s", fix)
        wall = files.envelope.get("wall_ms")
        launch.wall_ms = wall if isinstance(wall, int | float) else None
        measurement = self.measure(files)
        launch.latency_ms, launch.samples_ms = measurement.latency, measurement.samples_ms
        launch.peak_memory_mb, launch.details = measurement.peak_memory_mb, measurement.launch_details
        if (npu_c := launch.details.get("npu_temperature_c")) and npu_c >= spec.thermal.hot:
            launch.throttled.append(f"the NPU is at {npu_c:g} °C")
        return measurement

    def _see_through(self, number: int) -> LaunchFiles:
        """The job outlives a dropped link, so it is collected afterwards instead of being started again."""
        workspace, drops = self.connection.session().workspace, 0
        while True:
            try:
                return workspace.launch(number, self.task.job.spec.timeout, Path(self.result.artifacts), self.collect)
            except DeviceError as error:
                self.context.stop_if_cancelled()
                drops += 1
                if isinstance(error, LaunchLost) or drops > MOST_DROPS:
                    raise
                self.result.warnings.append(f"the link dropped during launch {number}, which ran on")
                self.connection.note_fault(error)
                self.connection.mend()

    def _pause(self, seconds: float, why: str) -> None:
        self.context.step(self.task, why)
        self.context.pause(seconds)

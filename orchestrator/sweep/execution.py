"""One task on a connected device: bundle, sync, launch, collect, judge."""

from __future__ import annotations

import threading
from pathlib import Path

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle import Bundle
from orchestrator.devices.shell import host_glob
from orchestrator.devices.workspace import Workspace
from orchestrator.errors import JobError
from orchestrator.results.types import Launch, Result
from orchestrator.runtimes.base import Measurement, Target
from orchestrator.sweep import judge
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.plan import Task


class Cancelled(Exception):
    """The run was interrupted. The task gets no result."""


class Execution:
    """Fills in `result` as it goes, so that a failure keeps what was learnt before it."""

    def __init__(
        self,
        task: Task,
        target: Target,
        workspace: Workspace,
        result: Result,
        observer: Observer,
        cancel: threading.Event,
    ) -> None:
        self.task, self.target, self.workspace, self.result = task, target, workspace, result
        self.observer, self.cancel = observer, cancel
        self.artifacts = Path(result.artifacts)

    def run(self) -> None:
        self._step("syncing")
        self.result.files = self.workspace.stage(self._bundle(), self._on_sent)
        measurements = [self._launch(number) for number in range(1, self.task.launches + 1)]
        judge.summarise(self.result, measurements)
        self._check_collected()
        judge.require_placement(self.result, self.task.job.spec)

    def _bundle(self) -> Bundle:
        job, device = self.task.job, self.task.device
        bundle = self.task.runtime.bundle(job, self.target)
        bundle.files = {**self.target.kit, **job.files, **bundle.files}
        bundle.env += [*device.kit.env.items(), *device.spec.env.items(), *job.spec.env.items()]
        return bundle

    def _launch(self, number: int) -> Measurement:
        spec = self.task.job.spec
        self._step(f"launch {number}/{self.task.launches}")
        files = self.workspace.launch(number, spec.timeout, self.artifacts, spec.collect)
        self._stop_if_cancelled()
        launch = Launch(exit_status=files.exit_status)
        self.result.launches.append(launch)
        if launch.exit_status is None:
            fix = f"Raise the job's 'timeout', or see where it hung in {files.folder}."
            raise JobError("timeout", f"launch {number} was stopped after {spec.timeout:g} s", fix)
        launch.wall_ms = _wall_ms(files)
        measurement = self.task.runtime.measure(self.task.job, self.target, files)
        launch.latency_ms, launch.samples_ms = measurement.latency, measurement.samples_ms
        launch.peak_memory_mb = measurement.peak_memory_mb
        return measurement

    def _check_collected(self) -> None:
        for pattern in self.task.job.spec.collect:
            if not any(self.artifacts.glob(host_glob(pattern))):
                fix = "Have the job write it in its own folder, or correct 'collect'."
                raise JobError("incomplete-output", f"the job left no '{pattern}' to collect", fix)

    def _on_sent(self, sent: int, total: int) -> None:
        self._stop_if_cancelled()
        self.result.bytes_pushed = sent
        self.observer.transfer(self.task, sent, total)

    def _step(self, text: str) -> None:
        self._stop_if_cancelled()
        self.observer.step(self.task, text)

    def _stop_if_cancelled(self) -> None:
        if self.cancel.is_set():
            raise Cancelled


def _wall_ms(files: LaunchFiles) -> float | None:
    wall = files.envelope.get("wall_ms")
    return wall if isinstance(wall, int | float) else None

"""One task on a connected device: prepare, bundle, preflight, sync, launch, collect, judge."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from orchestrator.devices.accelerators import equip, find_accelerator
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle import Bundle
from orchestrator.devices.kits import pick_kit
from orchestrator.devices.shell import host_glob
from orchestrator.errors import JobError
from orchestrator.results.types import Launch, Result
from orchestrator.runtimes.base import Measurement, Target
from orchestrator.sweep import judge
from orchestrator.sweep.accuracy import judge_accuracy
from orchestrator.sweep.context import Context
from orchestrator.sweep.plan import Task
from orchestrator.sweep.preparation import prepare
from orchestrator.sweep.session import Session


class Execution:
    """Fills in `result` as it goes, so that a failure keeps what was learnt before it."""

    def __init__(self, task: Task, session: Session, context: Context, result: Result) -> None:
        self.task, self.session, self.context, self.result = task, session, context, result
        self.job, self.runtime = task.job, task.runtime
        self.artifacts = Path(result.artifacts)
        name = self.runtime.accelerator(self.job, task.device, session.facts)
        self.accelerator = find_accelerator(name) if name else None
        kit = pick_kit(task.device.kit, session.facts, self.accelerator)
        self.target = Target(task.device, session.facts, kit, context.toolchains.python)

    def run(self) -> None:
        self._prepare()
        bundle = self._bundle()
        if self.job.spec.preflight:
            self.result.warnings += self.runtime.preflight(self.job, self.target)
            self.result.warnings += self.session.preflight.check(bundle, self.accelerator)
        self._step("syncing")
        if probe := self.runtime.probe(self.job, self.target):
            self.target = replace(self.target, probed=self.session.probe(probe, bundle, self._stage))
            bundle = self._bundle()
        self._stage(bundle)
        measurements = [self._launch(number, bundle) for number in range(1, self.task.launches + 1)]
        judge.summarise(self.result, measurements)
        self._check_collected()
        judge.require_placement(self.result, self.job.spec)
        judge_accuracy(self.result, self.job, measurements[0], self.context.toolchains)

    def _prepare(self) -> None:
        self.job, self.result.build = prepare(
            self.job,
            self.runtime,
            self.task.device,
            self.session.facts,
            self.context.toolchains,
            self.artifacts,
            self._step,
        )
        self.result.warnings += [f"{step.step}: {note}" for step in self.result.build for note in step.notes]

    def _bundle(self) -> Bundle:
        device = self.task.device
        bundle = self.runtime.bundle(self.job, self.target)
        bundle.files = {**self.target.kit, **self.job.files, **bundle.files}
        bundle.env += [*device.kit.env.items(), *device.spec.env.items(), *self.job.spec.env.items()]
        bundle.collect += self.job.spec.collect
        if self.accelerator:
            equip(bundle, self.accelerator)
        return bundle

    def _stage(self, bundle: Bundle) -> None:
        pushed_before = self.result.bytes_pushed

        def on_sent(sent: int, total: int) -> None:
            self.context.stop_if_cancelled()
            self.result.bytes_pushed = pushed_before + sent
            self.context.observer.transfer(self.task, sent, total)

        self.result.files = self.session.workspace.stage(bundle, on_sent, check_space=self.job.spec.preflight)

    def _launch(self, number: int, bundle: Bundle) -> Measurement:
        timeout = self.job.spec.timeout
        self._step(f"launch {number}/{self.task.launches}")
        files = self.session.workspace.launch(number, timeout, self.artifacts, bundle.collect)
        self.context.stop_if_cancelled()
        self.result.warnings += [f"while collecting: {problem}" for problem in files.problems]
        launch = Launch(exit_status=files.exit_status)
        self.result.launches.append(launch)
        if launch.exit_status is None:
            fix = f"Raise the job's 'timeout', or see where it hung in {files.folder}."
            raise JobError("timeout", f"launch {number} was stopped after {timeout:g} s", fix)
        launch.wall_ms = _wall_ms(files)
        measurement = self.runtime.measure(self.job, self.target, files)
        launch.latency_ms, launch.samples_ms = measurement.latency, measurement.samples_ms
        launch.peak_memory_mb, launch.details = measurement.peak_memory_mb, measurement.launch_details
        return measurement

    def _check_collected(self) -> None:
        for pattern in self.job.spec.collect:
            if not any(self.artifacts.glob(host_glob(pattern))):
                fix = "Have the job write it in its own folder, or correct 'collect'."
                raise JobError("incomplete-output", f"the job left no '{pattern}' to collect", fix)

    def _step(self, text: str) -> None:
        self.context.stop_if_cancelled()
        self.context.observer.step(self.task, text)


def _wall_ms(files: LaunchFiles) -> float | None:
    wall = files.envelope.get("wall_ms")
    return wall if isinstance(wall, int | float) else None

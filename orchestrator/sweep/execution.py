"""One task on a connected device: prepare, bundle, preflight, sync, launch, collect, judge."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from orchestrator.devices.accelerators import equip, find_accelerator
from orchestrator.devices.bundle import Bundle
from orchestrator.devices.recipe import keeping, save_recipe
from orchestrator.devices.shell import host_glob
from orchestrator.devices.tuning import tune
from orchestrator.errors import DeviceError, JobError
from orchestrator.results.types import Result
from orchestrator.runtimes.base import Measurement, Target
from orchestrator.sweep import journal, judge
from orchestrator.sweep.accuracy import judge_accuracy
from orchestrator.sweep.connection import Connection
from orchestrator.sweep.context import Context
from orchestrator.sweep.launches import Launches
from orchestrator.sweep.plan import Task


class Execution:
    """Fills in `result` as it goes, so that a failure keeps what was learnt before it."""

    def __init__(self, task: Task, connection: Connection, context: Context, result: Result) -> None:
        self.task, self.connection, self.context, self.result = task, connection, context, result
        session = self.session = connection.session()
        result.facts = session.facts
        self.job, self.runtime = task.job, task.runtime
        self.artifacts = Path(result.artifacts)
        self.runtime.admit(self.job, task.device, session.facts)
        name = self.runtime.accelerator(self.job, task.device, session.facts)
        self.accelerator = find_accelerator(name) if name else None
        kit = context.pick_kit(task.device.kit, session.facts, self.accelerator)
        self.target = Target(task.device, session.facts, kit, context.toolchains.python)

    def run(self) -> None:
        self._survey()
        self._prepare()
        with ExitStack() as copies:  # the store gets the files while the device does
            bundle = self._deliver(copies)
        measurements = self._launch(bundle)
        judge.summarise(self.result, measurements, self.job.spec)
        self._check_collected()
        judge.require_placement(self.result, self.job.spec)
        judge_accuracy(self.result, self.job, measurements[0], self.context.toolchains)
        judge.require_budget(self.result, self.job.spec.budget)

    def _survey(self) -> None:
        if survey := self.runtime.survey(self.job, self.target):
            self._learn(partial(self.session.probes.output_of, self._completed(survey), self._stage))
            self.job = self.runtime.adapt(self.job, self.target)

    def _learn(self, ask: Callable[[], str]) -> None:
        earlier = journal.probed_in(self.artifacts)
        self.target = replace(self.target, probed=ask() if earlier is None else earlier)

    def _prepare(self) -> None:
        self.job, self.result.build = self.context.prepare(
            self.job,
            self.runtime,
            self.task.device,
            self.session.facts,
            self.context.toolchains,
            self.artifacts,
            partial(self.context.step, self.task),
        )
        self.result.warnings += [f"{step.step}: {note}" for step in self.result.build for note in step.notes]

    def _deliver(self, copies: ExitStack) -> Bundle:
        bundle = self._bundle(copies)
        if self.job.spec.preflight:
            self.result.warnings += self.runtime.preflight(self.job, self.target)
            self.result.warnings += self.session.preflight.check(bundle, self.accelerator)
        self.context.step(self.task, "syncing")
        if probe := self.runtime.probe(self.job, self.target):
            self._learn(partial(self.session.probes.answer, probe, bundle, self._stage))
            bundle = self._bundle(copies)
        self.result.files = {name: blob.sha256 for name, blob in bundle.blobs.items()}
        self._adopt_or_stage(bundle)
        return bundle

    def _bundle(self, copies: ExitStack) -> Bundle:
        """Stored at once, so that even a job which preflight refuses can be replayed."""
        bundle = self._completed(self.runtime.bundle(self.job, self.target))
        save_recipe(bundle, self.task.device.spec, self.artifacts)
        copies.enter_context(keeping(bundle, self.context.store.kept_files))
        return bundle

    def _completed(self, bundle: Bundle) -> Bundle:
        device = self.task.device
        bundle.files = {**self.target.kit, **self.job.files, **bundle.files}
        bundle.env += [*device.kit.env.items(), *device.spec.env.items(), *self.job.spec.env.items()]
        bundle.collect += self.job.spec.collect
        tune(bundle, self.job.spec)
        if self.accelerator:
            equip(bundle, self.accelerator)
        return bundle

    def _adopt_or_stage(self, bundle: Bundle) -> None:
        workspace, earlier = self.session.workspace, journal.job_in(self.artifacts)
        if earlier and workspace.adopt(earlier):
            self.context.step(self.task, "adopting the job that was left running")
            return
        journal.set_aside(self.artifacts)  # whatever an interrupted run left here
        self._stage(bundle)
        journal.write(self.artifacts, self.task.position, self.task.device.name, workspace.job, self.target.probed)

    def _launch(self, bundle: Bundle) -> list[Measurement]:
        measure = partial(self.runtime.measure, self.job, self.target)
        try:
            return Launches(self.task, self.connection, self.context, self.result, bundle.collect, measure).run()
        except JobError as error:
            if self.result.launches and not isinstance(error, DeviceError):
                with suppress(DeviceError):
                    self.session.workspace.diagnose(self.artifacts)
            raise

    def _stage(self, bundle: Bundle) -> None:
        pushed_before = self.result.bytes_pushed

        def on_sent(sent: int, total: int) -> None:
            self.context.stop_if_cancelled()
            self.result.bytes_pushed = pushed_before + sent
            self.context.observer.transfer(self.task, sent, total)

        self.session.workspace.stage(bundle, on_sent, check_space=self.job.spec.preflight)

    def _check_collected(self) -> None:
        for pattern in self.job.spec.collect:
            if not any(self.artifacts.glob(host_glob(pattern))):
                fix = "Have the job write it in its own folder, or correct 'collect'."
                raise JobError("incomplete-output", f"the job left no '{pattern}' to collect", fix)

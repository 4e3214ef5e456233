"""The first step of a job: bind it to its device, check it, and put its files there."""

from __future__ import annotations

import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from orchestrator.devices.accelerators import Accelerator, equip
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.pinning import pin
from orchestrator.devices.bundle.recipe import keeping, save_recipe
from orchestrator.devices.preflight.binaries import copy_libraries_that_look_around
from orchestrator.devices.provision.choice import Chooser, Wanted
from orchestrator.devices.remote.job_folder import JobFolder
from orchestrator.models.evaluating.metrics import Scorer
from orchestrator.results.types import Result
from orchestrator.runtimes.base import Binding, Job, Measurement, Question, Target
from orchestrator.runtimes.long_launch import require_long_launch
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep import journal
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.keeper import SessionKeeper
from orchestrator.sweep.device.session import Session
from orchestrator.sweep.job.scoring import scorer_for
from orchestrator.sweep.metrics.reading import ask_for_files
from orchestrator.sweep.planning.fixed_files import planned_blobs, unchanged
from orchestrator.sweep.planning.given_inputs import made_up_controls
from orchestrator.sweep.planning.jobs import default_runtime_notices, idle_axis_notices
from orchestrator.sweep.planning.plan import Task


@dataclass
class StagedJob:
    """A job that is ready to launch. Others may be staged beside it, and their launches may take turns.

    Each step fills in more of `result`, so that a failure keeps what was learnt before it.
    """

    task: Task
    binding: Binding
    folder: JobFolder
    keeper: SessionKeeper
    context: Context
    result: Result
    scorer: Scorer | None = None  # It is set if the job has a data set to be scored on.
    measurements: list[Measurement] = field(default_factory=list)  # The launches that were repeated count here too.
    staged_at: float = field(default_factory=time.monotonic)

    @property
    def spec(self) -> JobSpec:
        return self.binding.job.spec

    def close(self) -> None:
        self.folder.release()


def stage(task: Task, keeper: SessionKeeper, context: Context, result: Result) -> StagedJob:
    """The caller closes the job once it will launch it no more."""
    staging = _Staging(task, keeper.session(), context, result)
    try:
        binding, folder = staging.run()
    except BaseException:
        if staging.folder:
            staging.folder.release()
        raise
    return StagedJob(task, binding, folder, keeper, context, result, staging.scorer)


def chooser_for(task: Task, session: Session) -> Chooser:
    variables = [*task.device.kit.env, *task.device.spec.env, *task.job.spec.env]
    return Chooser(task.device.spec, session.facts, session.tools, variables)


class _Staging:
    def __init__(self, task: Task, session: Session, context: Context, result: Result) -> None:
        self._task = task
        self._session = session
        self._context = context
        self._result = result
        result.facts = session.facts
        self._artifacts = Path(result.artifacts)
        self._prepared: Job[Any] | None = None
        self._copies = ExitStack()
        self.folder: JobFolder | None = None  # This is the last one that it made on the device.
        self.scorer: Scorer | None = None
        pick_kit = cache(partial(context.pick_kit, task.device.kit, session.facts))
        self._target = Target(
            task.device, session.facts, pick_kit, self._prepare, context.toolchains.python, self._provision
        )
        self._chooser = chooser_for(task, session)
        self._is_provisioned = False

    def run(self) -> tuple[Binding, JobFolder]:
        self._session.tools.require_essentials()
        if self._task.job.spec.cores:
            self._session.tools.require("taskset", why="'cores' needs")
        self._result.warnings += default_runtime_notices(self._task.job, self._task.runtime)
        self._result.warnings += idle_axis_notices(self._task.job, self._task.runtime)
        question = self._task.runtime.ask(self._task.job, self._target)
        answer = None
        with self._copies:  # The store copies the files while the device receives them.
            if question and question.program is None:
                answer = self._ask(
                    question, self._completed(Bundle(question.command, setup=list(question.setup)), None)
                )
            binding = self._bind(answer)
            self._result.warnings += made_up_controls(binding.job if binding.job.build else self._task.job)
            if self._task.job.spec.preflight:
                self._result.warnings += binding.preflight()
                self._result.warnings += self._session.preflight.check(binding.bundle, binding.accelerator)
            self.scorer = scorer_for(self._task, binding, self._context)
            self._context.step(self._task, "syncing")
            if question and question.program in binding.bundle.files:
                setup = [*binding.bundle.setup, *question.setup]
                answer = self._ask(question, replace(binding.bundle, command=question.command, setup=setup))
                binding = self._bind(answer)
            self._result.files = {name: blob.sha256 for name, blob in binding.bundle.blobs.items()}
            self._result.environment = self._environment_of(binding.bundle)
            folder = self._adopt_or_push(binding.bundle, answer)
        return binding, folder

    def _provision(self, wanted: Wanted) -> Path | None:
        fetch = partial(self._session.environment, on_step=partial(self._context.step, self._task))
        environment = self._chooser.environment_for(wanted, fetch)
        self._is_provisioned = environment is not None
        if environment:
            self._result.versions["platform"] = self._session.fitness.platform_for(wanted.runtime).name
        return environment

    def _environment_of(self, bundle: Bundle) -> Literal["device", "kit", "provisioned"] | None:
        if not self._task.runtime.formats:
            return None
        return "provisioned" if self._is_provisioned else "kit" if bundle.programs else "device"

    def _ask(self, question: Question, bundle: Bundle) -> str:
        earlier = journal.answer_in(self._artifacts)
        return self._session.questions.answer(question, bundle, self._push) if earlier is None else earlier

    def _prepare(self, job: Job[Any], target: str | None) -> Job[Any]:
        """A job that is bound twice is built once."""
        if self._prepared is None:
            on_step = partial(self._context.step, self._task)
            self._prepared = self._context.prepare(
                self._task, job, target, self._context.toolchains, self._artifacts, on_step
            )
            self._result.build = self._prepared.build.steps if self._prepared.build else []
            self._result.warnings += [f"{step.step}: {note}" for step in self._result.build for note in step.notes]
        return self._prepared

    def _bind(self, answer: str | None) -> Binding:
        """The bundle is stored at once, so that even a job which preflight refuses can be replayed."""
        with unchanged(*self._task.fixed):
            binding = self._task.runtime.bind(self._task.job, self._target, answer)
            require_long_launch(binding.job.spec, binding.bundle, self._task.runtime.name)
            bundle = self._completed(binding.bundle, binding.accelerator)
            bundle.blobs = planned_blobs(bundle.files, self._task.fixed)
            save_recipe(bundle, self._task.device.spec, self._artifacts)
        self._copies.enter_context(keeping(bundle, self._context.store.kept_files, self._context.found_kept))
        return binding

    def _completed(self, bundle: Bundle, accelerator: Accelerator | None) -> Bundle:
        """Adds what is no runtime's concern: the kit, and the settings of the device and the job."""
        device = self._task.device
        job = self._task.job
        bundle.files = {**self._target.files_for(job, accelerator), **bundle.files}
        bundle.env += [*device.kit.env.items(), *device.spec.env.items(), *job.spec.env.items()]
        bundle.secret_env = job.spec.secret_env
        bundle.collect += job.spec.collect
        ask_for_files(bundle, job.spec.metrics)
        if self._session.facts.os == "android":
            copy_libraries_that_look_around(bundle.files)
        pin(bundle, job.spec)
        if accelerator:
            equip(bundle, accelerator)
        return bundle

    def _adopt_or_push(self, bundle: Bundle, answer: str | None) -> JobFolder:
        earlier = journal.job_in(self._artifacts)
        if earlier and (folder := self._session.workspace.adopt(earlier, bundle)):
            self.folder = folder
            self._context.step(self._task, "adopting the job that was left running")
            return folder
        journal.set_aside(self._artifacts)  # An interrupted run may have left files here.
        folder = self._push(bundle)
        journal.write(self._artifacts, self._task.position, self._task.device.name, folder.name, answer)
        return folder

    def _push(self, bundle: Bundle) -> JobFolder:
        pushed_before = self._result.bytes_pushed

        def on_sent(sent: int, total: int) -> None:
            self._context.stop_if_cancelled()
            self._result.bytes_pushed = pushed_before + sent
            self._context.observer.transfer(self._task, sent, total)

        self.folder = self._session.workspace.stage(bundle, on_sent, check_space=self._task.job.spec.preflight)
        return self.folder

"""The host's share of staging a job, done while the device is busy with the job before it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from orchestrator.devices.provision.choice import Wanted
from orchestrator.devices.provision.environments import packages_for
from orchestrator.devices.provision.platforms import platform_of
from orchestrator.host.cores import CORES
from orchestrator.host.hashes import sha256_of_each
from orchestrator.host.threads import in_threads
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.runtimes.base import Job, Target
from orchestrator.sweep.context import Cancelled, Context
from orchestrator.sweep.device.session import Session
from orchestrator.sweep.job.scoring import origin_of
from orchestrator.sweep.job.stage import chooser_for
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.plan import Task


@dataclass
class _Order(Exception):
    """What a runtime wants built. Raising it ends the binding, whose remainder may need the device."""

    job: Job[Any]
    target: str | None


class Ahead(Observer):
    """Builds and hashes a task's model, and makes its samples, in a thread that never touches the device.

    It decides nothing. Staging repeats whatever failed here or turns out to differ, and reports that as usual. A tool
    that failed is not run again, since the run's `Toolchains` remembers why.
    """

    def __init__(self, task: Task, session: Session, context: Context) -> None:
        self.task = task
        self._session = session
        self._context = context
        self._steps: SimpleQueue[str | None] = SimpleQueue()  # None comes last.
        self._is_dropped = False
        self._order: _Order | None = None
        self._built: Future[Job[Any] | None] = Future()
        in_threads([self._work])

    def prepare(
        self,
        task: Task,
        job: Job[Any],
        target: str | None,
        toolchains: Toolchains,
        log_folder: Path,
        on_step: Callable[[str], None],
    ) -> Job[Any]:
        """Takes the place of the context's `prepare`. The steps are told now, when it is their task's turn."""
        if task is self.task and not self._is_dropped and not self._built.cancel():
            for text in iter(self._steps.get, None):
                on_step(text)
            self.drop()  # A second attempt must not wait for the steps again.
            if (built := self._built.result()) and self._order == _Order(job, target):
                return built
        return self._context.prepare(task, job, target, toolchains, log_folder, on_step)

    def drop(self) -> None:
        """No further step begins."""
        self._is_dropped = True

    def step(self, task: Task, text: str) -> None:
        if self._is_dropped:
            raise Cancelled
        self._steps.put(text)

    def _work(self) -> None:
        with CORES.working():
            if self._is_dropped or not self._built.set_running_or_notify_cancel():
                return
            built = None
            try:
                with suppress(Exception):
                    context = replace(self._context, observer=self)
                    if built := self._build(context):
                        sha256_of_each(built.model.files.values())
                        if built.spec.evaluate:
                            context.samples(self.task, origin_of(self.task, built), context)
            finally:
                self._built.set_result(built)
                self._steps.put(None)

    def _build(self, context: Context) -> Job[Any] | None:
        if not (order := self._find_order()):
            return None
        self._order = order
        with tempfile.TemporaryDirectory() as logs:
            return context.prepare(
                self.task,
                order.job,
                order.target,
                context.toolchains,
                Path(logs),
                lambda text: context.step(self.task, text),
            )

    def _find_order(self) -> _Order | None:
        """Only a runtime's `bind` knows it, and may first need an answer from the device."""
        task = self.task
        facts = self._session.facts
        target = Target(
            task.device,
            facts,
            lambda accelerator: self._context.pick_kit(task.device.kit, facts, accelerator),
            _place_order,
            self._context.toolchains.python,
            self._provision,
        )
        question = task.runtime.ask(task.job, target)
        try:
            if not (question and question.program is None):
                task.runtime.bind(task.job, target, None)
        except _Order as order:
            return order
        return None

    def _provision(self, wanted: Wanted) -> Path | None:
        """Nothing is fetched until the device has said that it has room. A build only needs to know if it would be."""

        def unfetched(runtime: str) -> Path:
            packages_for(runtime, platform_of(self._session.facts, self._session.tools.machine))
            return Path(runtime)

        return chooser_for(self.task, self._session).environment_for(wanted, unfetched)


def _place_order(job: Job[Any], target: str | None) -> Job[Any]:
    raise _Order(job, target)

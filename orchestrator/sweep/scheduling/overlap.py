"""What the host does for a device's other jobs while that device runs one, so that the device need not wait."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from importlib import import_module

from orchestrator.host.cores import CORES
from orchestrator.host.threads import in_threads, wait_awake
from orchestrator.sweep.context import Context
from orchestrator.sweep.job.ahead import Ahead
from orchestrator.sweep.job.judge import has_large_outputs, has_outputs_to_check, make_reference
from orchestrator.sweep.job.stage import StagedJob
from orchestrator.sweep.planning.plan import Task

_FOUND_IN_CACHE_S = 0.05  # A reference that takes longer is being computed.


class Overlap:
    """One for each device, used by its runner's thread. It works at most one job ahead, and one behind."""

    def __init__(self, upcoming: Callable[[], Task | None], context: Context) -> None:
        """`upcoming` gives the task that the device is likely to take next."""
        self._upcoming = upcoming
        self._context = context
        self._ahead: Ahead | None = None
        self._references: dict[int, Future[None]] = {}
        self._behind: Future[None] | None = None
        self._importing: list[Future[None]] = []

    def context_for(self, task: Task) -> Context:
        """One in which the task finds what was built for it."""
        if self._ahead and self._ahead.task is task:
            return replace(self._context, prepare=self._ahead.prepare)
        return self._context

    def before_launch(self, job: StagedJob) -> None:
        if not self._importing and (job.task.runtime.formats or job.spec.metrics):
            self._importing = in_threads([_import_statistics])
        if has_outputs_to_check(job):
            self._reference_of(job)
        task = self._upcoming()
        if self._ahead and self._ahead.task is task:
            return
        self._drop_ahead()
        if task and task.runtime.formats and (session := job.keeper.current):
            self._ahead = Ahead(task, session, self._context)

    def is_worth_leaving(self, job: StagedJob) -> bool:
        """Whether the device should go on before this job is judged. Most are judged in a few milliseconds."""
        if not (has_outputs_to_check(job) and self._upcoming()):
            return False
        return has_large_outputs(job) or not wait_awake([self._reference_of(job)], _FOUND_IN_CACHE_S)

    def leave_behind(self, finish: Callable[[], None]) -> None:
        self.catch_up()
        (self._behind,) = in_threads([finish])

    def catch_up(self) -> None:
        """Waits for the job that was left behind, so that results keep their order. Raises if the host failed it."""
        behind, self._behind = self._behind, None
        if behind:
            behind.result()

    def close(self) -> None:
        self._drop_ahead()
        wait_awake(self._importing)  # Python may crash if it exits while an extension is being loaded.
        self.catch_up()

    def _reference_of(self, job: StagedJob) -> Future[None]:
        if job.task.position not in self._references:
            (self._references[job.task.position],) = in_threads([partial(make_reference, job)])
        return self._references[job.task.position]

    def _drop_ahead(self) -> None:
        if self._ahead:
            self._ahead.drop()
        self._ahead = None


def _import_statistics() -> None:
    """It is slow, and the device would otherwise wait for it between two launches."""
    with CORES.working():
        import_module("scipy.special")

"""Running a tuning: one search for each device, side by side, in an ordinary stored run."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from orchestrator.errors import DeviceError
from orchestrator.results.documents import is_damaged
from orchestrator.results.store import Store, now
from orchestrator.results.tunings import mark_as_tuning, note_tuning
from orchestrator.results.types import Failure, Result, Run, Standing, Tuning
from orchestrator.sweep import journal
from orchestrator.sweep.context import Cancelled, Context
from orchestrator.sweep.device.keeper import SessionKeeper
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.scheduling.queue import TaskQueue
from orchestrator.sweep.scheduling.running import Runner, run_plan
from orchestrator.sweep.settings import Settings
from orchestrator.sweep.tuning.launcher import DeviceLauncher
from orchestrator.sweep.tuning.planning import TuningPlan
from orchestrator.sweep.tuning.search import BASELINE, NOT_TRIED, Outcome, Search


def run_tuning(tuning: TuningPlan, store: Store, observer: Observer, settings: Settings) -> Run:
    def tuners(_tasks: list[Task], _queue: TaskQueue, context: Context) -> list[Runner]:
        folder = store.run_folder(context.run_id)
        mark_as_tuning(folder)
        # A launch that a killed run left on a device may be of any stage, so it is ended and not adopted.
        for artifacts in filter(lambda path: path.is_dir(), folder.iterdir()):
            journal.erase(artifacts)
        so_far = store.load(context.run_id)
        return [_Tuner(tuning, tasks, so_far, store, context) for tasks in tuning.plan.by_device().values()]

    return run_plan(tuning.plan, store, observer, settings, tuners)


class _Tuner:
    """Sees one device's search through."""

    def __init__(self, tuning: TuningPlan, tasks: Sequence[Task], so_far: Run, store: Store, context: Context) -> None:
        self._tuning = tuning
        self._tasks = tasks
        self._so_far = so_far
        self._store = store
        self._context = context
        self._device = tasks[0].device
        self._keeper = SessionKeeper(self._device, context)

    def run(self) -> None:
        try:
            with suppress(Cancelled):
                if self._device.name in (self._so_far.tuning or {}):
                    self._keeper.visit()
                else:
                    self._search()
        finally:
            self._keeper.close()

    def stop_job(self) -> None:
        if session := self._keeper.current:
            with suppress(DeviceError):
                session.stop()

    def _search(self) -> None:
        # The wait for the lease is not taken from the budget. A fault here shows again in the first trial.
        self._context.step(self._tasks[BASELINE], "connecting")
        with suppress(DeviceError):
            self._keeper.session()
        launcher = DeviceLauncher(self._tuning, self._tasks, self._keeper, self._store, self._context)
        stored = {result.identity: result for result in self._so_far.results if _still_counts(result)}
        for variant, task in enumerate(self._tasks):
            if task.identity in stored:
                launcher.remember(variant, stored[task.identity])
        outcome = Search(self._tuning.request.variants[self._device.name], launcher).run()
        self._context.stop_if_cancelled()
        results = [
            self._final(task, launcher.results.get(at), outcome.notes.get(at)) for at, task in enumerate(self._tasks)
        ]
        folder = self._store.run_folder(self._context.run_id)
        note_tuning(folder, self._tasks[0].position, self._device.name, self._answer(outcome, launcher.spent_s))
        for result in results:
            self._context.observer.finished(result)

    def _final(self, task: Task, result: Result | None, note: str | None) -> Result:
        run_id = self._context.run_id
        if result is None:
            artifacts = self._store.artifact_folder(run_id, task.position, task.device.name, task.job.name)
            error = Failure(code=NOT_TRIED, message=note or "", fix="")
            result = Result(
                **task.describe(), status="skipped", error=error, artifacts=str(artifacts), started_at=now()
            )
        result.standing = (result.standing or Standing()).model_copy(update={"note": note})
        self._store.add(run_id, task.position, result, replacing=True)
        return result

    def _answer(self, outcome: Outcome, spent_s: float) -> Tuning:
        params = [task.job.params for task in self._tasks]
        request = self._tuning.request
        return Tuning(
            best=None if outcome.best is None else params[outcome.best],
            front=[params[one] for one in outcome.front],
            baseline=params[BASELINE],
            ties=[params[one] for one in outcome.ties],
            speed_up=outcome.speed_up,
            max_drop=request.max_drop,
            data=self._tuning.data.record if self._tuning.data else None,
            budget_s=request.budget_s,
            spent_s=round(spent_s, 1),
            cut_short=outcome.cut_short,
        )


def _still_counts(result: Result) -> bool:
    """A resumed run measures again what was not tried, or failed through no fault of its own."""
    code = result.error.code if result.error else None
    return code not in (NOT_TRIED, "unreachable", "unauthorized", "busy") and not is_damaged(result)

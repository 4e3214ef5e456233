"""One device's share of a sweep: its tasks one at a time, each tried again if the device was at fault."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from orchestrator.errors import DeviceError, LaunchLost
from orchestrator.results.changes import changes_of_job
from orchestrator.results.comparison import suspicion
from orchestrator.results.types import Attempt, Result
from orchestrator.spec.inventory import Device
from orchestrator.sweep import journal
from orchestrator.sweep.context import Cancelled, Context
from orchestrator.sweep.device.keeper import SessionKeeper
from orchestrator.sweep.job.attempts import try_against_stored, try_alone, try_in_pairs
from orchestrator.sweep.job.trial import Trial
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.scheduling.overlap import Overlap
from orchestrator.sweep.scheduling.queue import NextTask, TaskSource


class DeviceRunner:
    def __init__(
        self, device: Device, queue: TaskSource, context: Context, upcoming: Callable[[], Task | None] | None = None
    ) -> None:
        """`upcoming` gives the device's likely next task. With it, the host works on other jobs during launches."""
        self._device = device
        self._queue = queue
        self._context = context
        self._keeper = SessionKeeper(device, context)
        # local:// has the host's cores, so nothing can be done while it is timed.
        self._overlap = Overlap(upcoming, context) if upcoming and device.spec.url.scheme != "local" else None

    def run(self) -> None:
        """Raises only if the host fails. The task then has no result, and the run can be resumed."""
        try:
            with suppress(Cancelled):
                if not self._peek():
                    self._keeper.visit()
                while task := self._take():
                    self._do(task)
        finally:
            self._keeper.close()
            if self._overlap:
                with suppress(Cancelled):
                    self._overlap.close()

    def stop_job(self) -> None:
        """Called from another thread, once the run is cancelled."""
        if session := self._keeper.current:
            with suppress(DeviceError):
                session.stop()

    def _peek(self) -> NextTask:
        return self._queue.peek(self._device.name)

    def _take(self) -> Task | None:
        """A pool's task is taken only with the lease in hand, or it would wait here while a twin stood idle."""
        if (upcoming := self._peek()) == "pool" and not self._keeper.quarantine:
            try:
                self._keeper.session(wanted=self._peek)
            except DeviceError as error:
                self._keeper.note_fault(error)
        if upcoming == "pool":
            return self._keeper.idle_until(lambda: self._queue.take(self._device.name))
        return self._queue.take(self._device.name)

    def _do(self, task: Task) -> None:
        if self._keeper.quarantine and self._queue.hand_over(task):
            return
        trials, fault = self._settle(task)
        self._keeper.note_outcome(fault)
        if self._overlap and trials[-1].unjudged:
            # Its folder goes when the next job is staged, so a resumed run would have nothing to adopt.
            journal.erase(trials[-1].artifacts)
            self._queue.finish(task)
            self._overlap.leave_behind(partial(self._judge_and_record, trials[-1]))
        elif fault and self._queue.hand_over(task):
            _tidy(trials)
        else:
            if self._overlap:
                self._overlap.catch_up()
            self._record(trials, partial(self._queue.finish, task))

    def _judge_and_record(self, trial: Trial) -> None:
        trial.judge()
        self._record([trial])

    def _record(self, trials: list[Trial], on_stored: Callable[[], None] = lambda: None) -> None:
        context = self._context
        for trial in trials:
            context.store.add(context.run_id, trial.task.position, trial.result)
        on_stored()
        for trial in trials:
            context.observer.finished(trial.result)
        _tidy(trials)

    def _settle(self, task: Task) -> tuple[list[Trial], DeviceError | None]:
        """The trials that count, with the task's own last, and the device's fault if that is why they failed."""
        settings = self._context.settings
        retries = self._device.spec.retries
        base = settings.baseline_results.get(task.identity)
        partner = None
        inherited = journal.job_in(self._artifacts_of(task))  # A killed run left this job on the device.
        trials = self._attempt(task, partner)
        while True:
            fault = next((trial.fault for trial in trials if trial.fault), None)
            result = trials[-1].result
            if fault and retries and not self._keeper.quarantine:
                reason = fault.message
                retries = retries - 1
            elif not fault and base and (doubt := suspicion(base, result, settings.threshold)):
                # Only one repeat is made, and a regression must show in both to be reported.
                reason = f"suspected regression: {doubt}"
                # The same files on both sides of a pair could show nothing.
                partner = base if result.status == base.status == "ok" and changes_of_job(base, result) else None
                base = None
            else:
                return trials, fault
            self._context.step(task, f"running it again: {reason}")
            # A dropped link does not end such a job, so the next attempt must still find its note and adopt it.
            outlives = inherited and fault and not isinstance(fault, LaunchLost)
            for trial in trials:
                if not (outlives and journal.job_in(trial.artifacts) == inherited):
                    journal.set_aside(trial.artifacts)
            earlier, trials = trials, self._attempt(task, partner)
            for before, trial in zip(earlier, trials, strict=True):
                attempt = Attempt(reason=reason, avg_ms=before.result.latency_ms.avg, error=before.result.error)
                trial.result.attempts = [*before.result.attempts, attempt]
                trial.result.bytes_pushed += before.result.bytes_pushed

    def _attempt(self, task: Task, partner: Result | None) -> list[Trial]:
        """`partner` is the baseline's result, if the task is to take turns with that one's files."""
        trial = self._trial(task)
        if task.against:
            old = self._trial(task.against)
            try_in_pairs(old, trial, self._context)
            return [old, trial]
        if partner:
            try_against_stored(trial, partner, self._keeper, self._context)
        elif self._overlap and task.identity not in self._context.settings.baseline_results:
            try_alone(trial, self._overlap.is_worth_leaving)
        else:  # With a baseline, the verdict decides whether the device runs the job again.
            try_alone(trial)
        return [trial]

    def _trial(self, task: Task) -> Trial:
        artifacts = self._artifacts_of(task)
        if self._overlap:
            return Trial(task, artifacts, self._keeper, self._overlap.context_for(task), self._overlap.before_launch)
        return Trial(task, artifacts, self._keeper, self._context)

    def _artifacts_of(self, task: Task) -> Path:
        context = self._context
        return context.store.artifact_folder(context.run_id, task.position, task.device.name, task.job.name)


def _tidy(trials: list[Trial]) -> None:
    for trial in trials:
        journal.erase(trial.artifacts)
        journal.drop_raw_outputs(trial.artifacts)

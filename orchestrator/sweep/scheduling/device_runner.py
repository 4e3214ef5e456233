"""One device's share of a sweep: its tasks one at a time, each tried again if the device was at fault."""

from __future__ import annotations

import errno
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path

from orchestrator.errors import DeviceError, InputError, JobError, NotApplicable
from orchestrator.results.comparison import suspicion
from orchestrator.results.store import now
from orchestrator.results.types import Attempt, Failure, Result
from orchestrator.spec.inventory import Device
from orchestrator.sweep import journal
from orchestrator.sweep.context import Cancelled, Context
from orchestrator.sweep.device.keeper import SessionKeeper
from orchestrator.sweep.job.judge import judge
from orchestrator.sweep.job.launch import launch, needs_launch
from orchestrator.sweep.job.stage import stage
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.scheduling.queue import NextTask, TaskSource


class DeviceRunner:
    def __init__(self, device: Device, queue: TaskSource, context: Context) -> None:
        self._device = device
        self._queue = queue
        self._context = context
        self._keeper = SessionKeeper(device, context)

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

    def stop_job(self) -> None:
        """Called from another thread, once the run is cancelled."""
        if session := self._keeper.current:
            with suppress(DeviceError):
                session.stop()

    def _peek(self) -> NextTask:
        return self._queue.peek(self._device.name)

    def _take(self) -> Task | None:
        """A pool's task is taken only with the lease in hand, or it would wait here while a twin stood idle."""
        if self._peek() == "pool" and not self._keeper.quarantine:
            try:
                self._keeper.session(wanted=self._peek)
            except DeviceError as error:
                self._keeper.note_fault(error)
        return self._queue.take(self._device.name)

    def _do(self, task: Task) -> None:
        context = self._context
        if self._keeper.quarantine and self._queue.hand_over(task):
            return
        artifacts = context.store.artifact_folder(context.run_id, task.position, task.device.name, task.job.name)
        result, fault = self._settle(task, artifacts)
        self._keeper.note_outcome(fault)
        if not (fault and self._queue.hand_over(task)):
            context.store.add(context.run_id, task.position, result)
            self._queue.finish(task)
            context.observer.finished(result)
        journal.erase(artifacts)
        # The raw tensors were kept only in case the run had to be resumed.
        for raw in artifacts.glob("**/launch-*/*output*"):
            raw.unlink()

    def _settle(self, task: Task, artifacts: Path) -> tuple[Result, DeviceError | None]:
        """The try that counts, and the device's fault if that is why it failed."""
        settings = self._context.settings
        attempts = list[Attempt]()
        retries = self._device.spec.retries
        base = settings.baseline_results.get(task.identity)
        pushed = 0
        while True:
            result, fault = self._attempt(task, artifacts)
            result.attempts = attempts
            result.bytes_pushed = result.bytes_pushed + pushed
            if fault and retries and not self._keeper.quarantine:
                reason = fault.message
                retries = retries - 1
            elif not fault and base and (doubt := suspicion(base, result, settings.threshold)):
                # Only one repeat is made, and a regression must show in both to be reported.
                reason = f"suspected regression: {doubt}"
                base = None
            else:
                return result, fault
            self._context.step(task, f"running it again: {reason}")
            attempts.append(Attempt(reason=reason, avg_ms=result.latency_ms.avg, error=result.error))
            pushed = result.bytes_pushed
            journal.set_aside(artifacts)

    def _attempt(self, task: Task, artifacts: Path) -> tuple[Result, DeviceError | None]:
        self._context.stop_if_cancelled()
        result = Result(**task.describe(), artifacts=str(artifacts), started_at=now())
        fault = None
        started = time.monotonic()
        try:
            if self._keeper.quarantine:
                raise self._keeper.quarantine
            if self._keeper.current is None:
                self._context.step(task, "connecting")
            with closing(stage(task, self._keeper, self._context, result)) as job:
                while needs_launch(job):
                    launch(job)
                judge(job)
        except Cancelled:
            raise
        except Exception as error:  # Whatever one task meets must not cost the others.
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # A full host disk is no verdict on the job.
            self._context.stop_if_cancelled()
            result.status = "skipped" if isinstance(error, NotApplicable) else "failed"
            result.error = Failure.of(_as_job_error(error, artifacts))
            if isinstance(error, DeviceError):
                fault = error
                self._keeper.note_fault(error)
        result.duration_s = round(time.monotonic() - started, 3)
        return result, fault


def _as_job_error(error: Exception, artifacts: Path) -> JobError:
    if isinstance(error, JobError):
        return error
    if isinstance(error, InputError):
        return JobError("bad-input", error.message, error.fix)
    if isinstance(error, OSError):
        return JobError("host-error", f"the host could not read or write a file: {error}", "Check that file.")
    log = artifacts / "traceback.log"
    log.write_text("".join(traceback.format_exception(error)), encoding="utf-8", errors="replace")
    return JobError("internal", f"orch failed: {error!r}", f"This is a bug; please report it with {log}.")

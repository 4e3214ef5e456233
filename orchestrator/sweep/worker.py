"""One device's share of a sweep: a single link, and its tasks one at a time."""

from __future__ import annotations

import errno
import time
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

from orchestrator.errors import DeviceError, InputError, JobError, NotApplicable
from orchestrator.results.comparison import suspicion
from orchestrator.results.store import now
from orchestrator.results.types import Attempt, Failure, Result
from orchestrator.sweep.context import Cancelled, Context
from orchestrator.sweep.execution import Execution
from orchestrator.sweep.plan import Task
from orchestrator.sweep.session import Session


class Worker:
    def __init__(self, tasks: list[Task], context: Context) -> None:
        self._tasks, self._context = tasks, context
        self._session: Session | None = None
        self._link_broke = False
        self._connect_error: DeviceError | None = None

    def run(self) -> None:
        try:
            for task in self._tasks:
                result = self._result_of(task)
                self._context.store.add(self._context.run_id, task.position, result)
                self._context.observer.finished(result)
        except Cancelled:
            pass
        finally:
            if self._session:
                self._session.close()

    def stop_job(self) -> None:
        """Called from another thread, once the run is cancelled."""
        if self._session:
            with suppress(DeviceError):
                self._session.workspace.stop()

    def _result_of(self, task: Task) -> Result:
        context = self._context
        context.stop_if_cancelled()
        artifacts = context.store.artifact_folder(context.run_id, task.position, task.device.name, task.job.name)
        result = self._attempt(task, artifacts)
        base = context.settings.baseline_results.get(result.identity)
        if base and (reason := suspicion(base, result, context.settings.threshold)):
            # The second try is the one that counts, so a regression must show twice to be reported.
            context.step(task, f"running it again to confirm: {reason}")
            first = Attempt(reason=f"suspected regression: {reason}", avg_ms=result.latency_ms.avg, error=result.error)
            earlier, pushed = [*result.attempts, first], result.bytes_pushed
            result = self._attempt(task, _set_aside(artifacts, len(earlier)))
            result.attempts, result.bytes_pushed = earlier + result.attempts, pushed + result.bytes_pushed
        return result

    def _attempt(self, task: Task, artifacts: Path) -> Result:
        context = self._context
        result = Result(**task.describe(), artifacts=str(artifacts), started_at=now())
        started = time.monotonic()
        try:
            session = self._connected(task)
            result.facts = session.facts
            Execution(task, session, context, result).run()
        except Cancelled:
            raise
        except Exception as error:  # noqa: BLE001 (whatever one task meets must not cost the others)
            result.status = "skipped" if isinstance(error, NotApplicable) else "failed"
            result.error = Failure.of(_as_job_error(error, artifacts))
            self._link_broke = isinstance(error, DeviceError)
        result.duration_s = round(time.monotonic() - started, 3)
        return result

    def _connected(self, task: Task) -> Session:
        if self._connect_error:  # waiting out the same timeout for each of its jobs would help nobody
            raise self._connect_error
        try:
            if self._session is None:
                self._context.observer.step(task, "connecting")
                notify = partial(self._context.observer.notice, task.device.name)
                self._session = Session(task.device, notify, verify=self._context.settings.verify)
            elif self._link_broke:
                self._session.reconnect()
                self._link_broke = False
        except DeviceError as error:
            self._connect_error = error
            raise
        return self._session


def _set_aside(artifacts: Path, number: int) -> Path:
    """Move a try's files into `attempt-NUMBER`, to make room for the next."""
    files = [path for path in artifacts.iterdir() if not path.name.startswith("attempt-")]
    aside = artifacts / f"attempt-{number}"
    aside.mkdir(exist_ok=True)
    for path in files:
        path.rename(aside / path.name)
    return artifacts


def _as_job_error(error: Exception, artifacts: Path) -> JobError:
    if isinstance(error, JobError):
        return error
    if isinstance(error, InputError):
        return JobError("bad-input", error.message, error.fix)
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return JobError("no-space", f"the host's disk is full: {error}", "Free some space on the host.")
    if isinstance(error, OSError):
        return JobError("host-error", f"the host could not read or write a file: {error}", "Check that file.")
    log = artifacts / "traceback.log"
    log.write_text("".join(traceback.format_exception(error)), encoding="utf-8")
    return JobError("internal", f"orch failed: {error!r}", f"This is a bug; please report it with {log}.")

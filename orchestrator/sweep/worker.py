"""One device's share of a sweep: a single link, and its tasks one at a time."""

from __future__ import annotations

import errno
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from orchestrator.devices.facts import read_facts
from orchestrator.devices.link import connect
from orchestrator.devices.workspace import Workspace
from orchestrator.errors import DeviceError, InputError, JobError, NotApplicable
from orchestrator.results.store import Store, now
from orchestrator.results.types import Failure, Result
from orchestrator.runtimes.base import Target
from orchestrator.sweep.execution import Cancelled, Execution
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.plan import Task
from orchestrator.transports.base import Transport


class Worker:
    def __init__(self, tasks: list[Task], store: Store, run_id: str, observer: Observer, *, verify: bool) -> None:
        self._tasks, self._store, self._run_id, self._observer, self._verify = tasks, store, run_id, observer, verify
        self._cancel = threading.Event()
        self._transport: Transport | None = None
        self._workspace: Workspace | None = None
        self._connect_error: DeviceError | None = None

    def run(self) -> None:
        try:
            for task in self._tasks:
                result = self._result_of(task)
                self._store.add(self._run_id, task.position, result)
                self._observer.finished(result)
        except Cancelled:
            pass
        finally:
            self._disconnect()

    def cancel(self) -> None:
        """Stop the job on the device and start no other. Called from another thread."""
        self._cancel.set()
        if workspace := self._workspace:
            with suppress(DeviceError):
                workspace.stop()

    def _result_of(self, task: Task) -> Result:
        if self._cancel.is_set():
            raise Cancelled
        artifacts = self._store.artifact_folder(self._run_id, task.position, task.device.name, task.job.name)
        result = Result(**task.describe(), artifacts=str(artifacts), started_at=now())
        started = time.monotonic()
        try:
            workspace = self._connected(task)
            result.facts = workspace.facts
            target = Target(task.device, workspace.facts, task.kit, Path)
            Execution(task, target, workspace, result, self._observer, self._cancel).run()
        except Cancelled:
            raise
        except Exception as error:  # noqa: BLE001 (whatever one task meets must not cost the others)
            result.status = "skipped" if isinstance(error, NotApplicable) else "failed"
            result.error = Failure.of(_as_job_error(error, artifacts))
            if isinstance(error, DeviceError):
                self._disconnect(tidy=False)  # the next task starts with a fresh link
        result.duration_s = round(time.monotonic() - started, 3)
        return result

    def _connected(self, task: Task) -> Workspace:
        if self._connect_error:  # waiting out the same timeout for each of its jobs would help nobody
            raise self._connect_error
        if self._workspace is None:
            device = task.device
            self._observer.step(task, "connecting")
            try:
                self._transport = connect(device.spec, lambda text: self._observer.notice(device.name, text))
                facts = read_facts(self._transport, device.spec)
            except DeviceError as error:
                self._connect_error = error
                raise
            self._workspace = Workspace(self._transport, facts, verify=self._verify)
        return self._workspace

    def _disconnect(self, *, tidy: bool = True) -> None:
        if self._workspace and tidy:
            with suppress(DeviceError):
                self._workspace.close()
        if self._transport:
            self._transport.close()
        self._transport = self._workspace = None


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

"""One try at a task, in which whatever goes wrong becomes the task's result."""

from __future__ import annotations

import errno
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from orchestrator import registry
from orchestrator.errors import DeviceError, InputError, JobError, NotApplicable, OrchError
from orchestrator.host.cores import CORES
from orchestrator.host.writing import write_beside
from orchestrator.results.store import now
from orchestrator.results.types import Failure, Result
from orchestrator.sweep.context import Cancelled, Context
from orchestrator.sweep.device.keeper import SessionKeeper
from orchestrator.sweep.job.evaluate import evaluate
from orchestrator.sweep.job.judge import judge
from orchestrator.sweep.job.launch import launch, launch_and_keep, needs_launch
from orchestrator.sweep.job.stage import StagedJob, stage
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.verdicts.summary import summarise

Stage = Callable[[Task, SessionKeeper, Context, Result], StagedJob]


class Trial:
    """Once a step has failed, the later ones do nothing."""

    def __init__(
        self,
        task: Task,
        artifacts: Path,
        keeper: SessionKeeper,
        context: Context,
        meanwhile: Callable[[StagedJob], None] = lambda _: None,
    ) -> None:
        """`meanwhile` is called before each launch, to start what the host can do during it."""
        self.task = task
        self.artifacts = artifacts
        self.result = Result(**task.describe(), artifacts=str(artifacts), started_at=now())
        self.job: StagedJob | None = None  # It is set from staging until the trial fails or is closed.
        self.fault: DeviceError | None = None  # It is set if the device is why the trial failed.
        self.unjudged: StagedJob | None = None  # It is set once the device has been left to its next job.
        self._keeper = keeper
        self._context = context
        self._meanwhile = meanwhile
        self._started = time.monotonic()

    def stage(self, how: Stage = stage) -> None:
        self._context.stop_if_cancelled()
        with self._keeping_failure():
            if self._keeper.quarantine:
                raise self._keeper.quarantine
            if self._keeper.current is None:
                self._context.step(self.task, "connecting")
            self.job = how(self.task, self._keeper, self._context, self.result)

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Keeps the host's builds and references off the cores that `local://` is about to be timed on."""
        if not (self.job and self.task.device.spec.url.scheme == "local"):
            yield
            return
        asked_at = time.monotonic()
        say_once = cache(partial(self._context.step, self.task, "waiting: the host is working for another device"))

        def waiting() -> None:
            self._context.stop_if_cancelled()
            say_once()

        with CORES.timing(waiting):
            self.job.staged_at += time.monotonic() - asked_at  # The wait must not use up its time for launches.
            yield

    def launch_alone(self) -> None:
        with self.timing(), self._keeping_failure():
            while self.job and needs_launch(self.job):
                self._meanwhile(self.job)
                launch(self.job)

    def take_turn(self) -> None:
        """The launch counts even if it was disturbed, since repeating it would part it from its pair."""
        with self._keeping_failure():
            if self.job:
                self._meanwhile(self.job)
                launch_and_keep(self.job)

    def evaluate(self) -> None:
        with self._keeping_failure():
            if self.job:
                try:
                    evaluate(self.job)
                except OrchError:
                    summarise(self.result, self.job.measurements, self.job.spec)  # The timing still stands.
                    raise

    def leave_device(self) -> None:
        """Closes the trial, which can still be judged, from any thread."""
        self.unjudged = self.job
        self.close()

    def judge(self) -> None:
        with self._keeping_failure():
            if job := self.job or self.unjudged:
                judge(job)

    def fail(self, error: JobError) -> None:
        self.result.status = "skipped" if isinstance(error, NotApplicable) else "failed"
        self.result.error = Failure.of(error)
        self.close()

    def close(self) -> None:
        if self.job:
            self.job.close()
        self.job = None
        self.result.duration_s = round(time.monotonic() - self._started, 3)

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            raise
        except Exception as error:  # Whatever one task meets must not cost the others.
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # A full host disk is no verdict on the job.
            self._context.stop_if_cancelled()
            self.fail(_as_job_error(error, self.artifacts))
            if isinstance(error, DeviceError):
                self.fault = error
                self._keeper.note_fault(error)


def _as_job_error(error: Exception, artifacts: Path) -> JobError:
    if isinstance(error, JobError):
        return error
    if isinstance(error, InputError):
        return JobError("bad-input", error.message, error.fix)
    if isinstance(error, OSError):
        return JobError("host-error", f"the host could not read or write a file: {error}", "Check that file.")
    log = write_beside(artifacts / "traceback.log", "".join(traceback.format_exception(error)))
    if plugin := registry.plugin_behind(error):
        return JobError("internal", f"the plug-in '{plugin.entry.name}' failed: {error!r}", f"Send its authors {log}.")
    return JobError("internal", f"orch failed: {error!r}", f"This is a bug; please report it with {log}.")

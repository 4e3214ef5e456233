"""On the controller: one device of a lab PC. It answers that PC's calls, and settles its tasks if the PC is lost."""

from __future__ import annotations

import json
import pickle
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from orchestrator.devices.accelerators import find_accelerator
from orchestrator.devices.bundle import recipe
from orchestrator.errors import JobError
from orchestrator.farm import outbox, plugins, transfer
from orchestrator.farm.pc import Pc, PcLost
from orchestrator.farm.relay import Call
from orchestrator.farm.transfer import OfferedFiles, Packed
from orchestrator.host.room import SPARE_BYTES, free_bytes, is_nearly_full, too_large
from orchestrator.results.store import now
from orchestrator.results.types import Facts, Failure, Result
from orchestrator.sweep import journal
from orchestrator.sweep.context import Context
from orchestrator.sweep.planning.fixed_files import unchanged
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.planning.preparation import prepare
from orchestrator.sweep.planning.secret_names import secret_names
from orchestrator.sweep.scheduling.queue import NextTask, TaskQueue

# An error in these calls fails the job, and one in any other stops the run.
_PART_OF_A_JOB = ("environment", "pick_kit", "prepare", "samples", "stored_bundle")


class RemoteRunner:
    """Takes a `DeviceRunner`'s place. One thread does it all, so a task cannot be both recorded and failed."""

    def __init__(self, tasks: list[Task], pc: Pc, offered: OfferedFiles, queue: TaskQueue, context: Context) -> None:
        self._device = tasks[0].device
        self._pc = pc
        self._offered = offered
        self._queue = queue
        self._context = context
        self._unrecorded = {task.position: task for task in tasks if queue.is_open(task.position)}
        self._held: Task | None = None
        self._secrets = context.secrets.only(secret_names(tasks))  # A PC gets only those that its jobs name.

    def run(self) -> None:
        try:
            self._pc.call("drive", self._device, self._context.settings, self._secrets)
            while (message := self._pc.receive(self._device.name)).method != "ended":
                self._handle(message)
            if trouble := message.arguments[0]:
                problem = f"the worker '{self._pc.name}' failed: {trouble}"
                self._give_up(JobError("host-error", problem, "Check that PC's free space, and its worker's log."))
        except PcLost as error:
            self._give_up(error)

    def stop_job(self) -> None:
        with suppress(PcLost):
            self._pc.call("stop", self._device.name)

    def _handle(self, message: Call) -> None:
        method = partial(getattr(self, message.method), *message.arguments)
        if message.method in _PART_OF_A_JOB:
            self._pc.answer(message, method)
            return
        value = method()
        if message.ticket is not None:
            self._pc.answer(message, lambda: value)

    # What the lab PC asks for.

    def peek(self) -> NextTask:
        return self._queue.peek(self._device.name)

    def take(self) -> Packed | None:
        while task := self._queue.take(self._device.name):
            self._held = task
            if lack := self._pc.plugins.lack(plugins.needed_by_task(task), self._pc.name):
                if not self.hand_over():
                    self.refuse(lack.code, lack.message, lack.fix)
                continue
            python = self._device.spec.portable_python
            # The note makes a resumed run give the task to this device again.
            journal.write(self._artifacts(task), task.position, self._device.name, "")
            try:
                contents = task.position, task.runtime, task.job, task.steps, python
                with unchanged(*task.fixed):
                    return self._offered.pack(contents, [python] if python else [])
            except JobError as error:
                self.refuse(error.code, error.message, error.fix)
            except OSError as error:
                self.refuse("host-error", f"the host could not read a file: {error}", "Check that file.")
        return None

    def hand_over(self) -> bool:
        task = self._task
        if not self._queue.hand_over(task):
            return False
        journal.erase(self._artifacts(task))
        self._held = None
        return True

    def refuse(self, code: str, message: str, fix: str) -> None:
        failure = Failure(code=code, message=message, fix=fix)
        self._store(self._task, Result(**self._task.describe(), status="failed", error=failure, started_at=now()))

    def refusal_of(self, size: int) -> Failure | None:
        """For artefacts that cannot be unpacked beside their archive. A nearly full disk stops the run instead."""
        folder = self._context.store.run_folder(self._context.run_id)
        if 2 * size + SPARE_BYTES <= free_bytes(folder) or is_nearly_full(folder):
            return None
        return Failure.of(too_large("the job's files", folder))

    def record(self, position: int, result: Result, archive: str, ran_with: list[str]) -> None:
        if (task := self._unrecorded.get(position)) is None:
            return  # A killed controller stored it, but never told the lab PC.
        artifacts = self._artifacts(task)
        with tempfile.TemporaryFile(dir=artifacts) as file:
            transfer.download(archive, self._pc.read, file)
            outbox.extract(file, artifacts)
        for digest in ran_with:
            self._keep(digest)
        # Paths should lead to this machine's copies.
        for saved in artifacts.glob(recipe.NAME):
            saved.write_text(transfer.with_senders_paths(saved.read_text()))
        there, here = (json.dumps(str(folder))[1:-1] for folder in (result.artifacts, artifacts))
        text = transfer.with_senders_paths(json.dumps(result.model_dump()).replace(there, here))
        result = Result.model_validate(json.loads(text))
        result.settings |= task.describe()["settings"]
        self._store(task, result)

    def environment(self, runtime: str, platform: str) -> Packed:
        on_step = partial(self._context.step, self._task)
        return self._offered.pack(self._context.environment(runtime, platform, self.notice, on_step))

    def pick_kit(self, facts: Facts, accelerator: str | None) -> Packed:
        row = find_accelerator(accelerator) if accelerator else None
        with unchanged(*self._task.fixed):
            return self._offered.pack(self._context.pick_kit(self._device.kit, facts, row))

    def prepare(self, adapted: bytes | None, target: str | None) -> Packed:
        task = self._task
        on_step = partial(self._context.step, task)
        job = pickle.loads(adapted) if adapted else task.job
        built = prepare(task, job, target, self._context.toolchains, self._artifacts(task), on_step)
        with unchanged(*task.fixed):
            return self._offered.pack(built)

    def samples(self, origin: bytes) -> Packed:
        return self._offered.pack(self._context.samples(self._task, pickle.loads(origin), self._context))

    def stored_bundle(self) -> Packed:
        return self._offered.pack(self._context.stored_bundle(self._task, self._context))

    def notice(self, text: str) -> None:
        self._context.observer.notice(self._device.name, text)

    def step(self, text: str) -> None:
        self._context.observer.step(self._task, text)

    def transfer(self, sent: int, total: int) -> None:
        self._context.observer.transfer(self._task, sent, total)

    @property
    def _task(self) -> Task:
        assert self._held is not None, "the lab PC speaks of a task only while it holds one"
        return self._held

    def _give_up(self, error: JobError) -> None:
        """Each of the device's tasks moves to a twin in its pool, or fails."""
        self.notice(error.message)
        while not self._context.cancelled.is_set() and (task := self._held or self._queue.take(self._device.name)):
            self._held = task
            if not self.hand_over():
                self.refuse(error.code, error.message, error.fix)

    def _keep(self, digest: str) -> None:
        """Most of a job's files came from here. The rest, such as its random inputs, were made on the PC."""
        kept = self._context.store.kept_files
        if not (kept / digest).exists():
            recipe.keep(self._offered.path_of(digest) or transfer.fetch(digest, digest, self._pc.read), digest, kept)

    def _store(self, task: Task, result: Result) -> None:
        result.artifacts = str(self._artifacts(task))
        self._context.store.add(self._context.run_id, task.position, result)
        journal.erase(self._artifacts(task))
        del self._unrecorded[task.position]
        self._held = None
        self._queue.finish(task)
        self._context.observer.finished(result)

    def _artifacts(self, task: Task) -> Path:
        return self._context.store.artifact_folder(self._context.run_id, task.position, task.device.name, task.job.name)

"""Running a plan: one thread for each device."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import suppress
from functools import partial
from typing import Protocol

from orchestrator.errors import InputError, OrchError
from orchestrator.host.threads import in_threads
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.results.baselines import note_baseline
from orchestrator.results.store import Store
from orchestrator.results.types import Run
from orchestrator.sweep import journal
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.upkeep import LINE_S
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.plan import Plan, Task
from orchestrator.sweep.planning.resume import record_of, require_same_inputs
from orchestrator.sweep.scheduling.device_runner import DeviceRunner
from orchestrator.sweep.scheduling.queue import TaskQueue
from orchestrator.sweep.settings import Settings

STOP_WAIT_S = 20


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `run` holds the results that had finished."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


class Runner(Protocol):
    """Sees one device's tasks through, as a `DeviceRunner` does."""

    def run(self) -> None: ...

    def stop_job(self) -> None: ...


MakeRunners = Callable[[list[Task], TaskQueue, Context], list[Runner]]


def _local_runners(tasks: list[Task], queue: TaskQueue, context: Context) -> list[Runner]:
    devices = {task.device.name: task.device for task in tasks}
    return [DeviceRunner(device, queue, context) for device in devices.values()]


def run_plan(
    plan: Plan, store: Store, observer: Observer, settings: Settings, make_runners: MakeRunners | None = None
) -> Run:
    """Without `make_runners`, this machine drives every device."""
    if make_runners is None:
        _require_within_reach(plan)
        make_runners = _local_runners
    if plan.resumes:
        require_same_inputs(plan, store.plan_of(plan.resumes), plan.resumes)
    run_id = plan.resumes or store.begin_run(plan.planned, plan.inventory, plan.playbook, record_of(plan))
    toolchains = Toolchains(plan.toolchains, partial(observer.notice, "host"))
    with store.running(run_id):
        try:
            if settings.baseline:
                note_baseline(store, run_id, settings.baseline, settings.threshold, settings.fail_on_drift)
            context = Context(run_id, store, observer, toolchains, settings)
            queue = _remaining(plan, store, run_id)
            teardown_s = LINE_S * max((len(task.device.spec.teardown) for task in plan.tasks), default=0)
            _see_through(make_runners(plan.tasks, queue, context), queue, context, teardown_s)
            store.end_run(run_id, "finished")
        except KeyboardInterrupt:
            store.end_run(run_id, "interrupted")
            raise Interrupted(store.load(run_id)) from None
        except (OSError, OrchError) as error:
            with suppress(OrchError):
                store.end_run(run_id, "interrupted")
            problem = f"the run was stopped, because the host failed: {getattr(error, 'message', error)}"
            fix = f"Finished results are kept. Free some space on the host, then use `orch run --resume {run_id}`."
            raise OrchError(problem, fix) from error
    return store.load(run_id)


def _require_within_reach(plan: Plan) -> None:
    if far := next((task.device for task in plan.tasks if task.device.spec.worker), None):
        problem = f"{far.spec.where('worker')}: '{far.name}' is attached to the worker '{far.spec.worker}'"
        raise InputError(problem, "Use `orch run --scheduler ADDRESS`, or choose other devices with --device.")


def _remaining(plan: Plan, store: Store, run_id: str) -> TaskQueue:
    """The tasks with no result. One that is still on a device comes first there, and a pool's come last."""
    finished = {*store.positions(run_id), *(task.against.position for task in plan.tasks if task.against)}
    at_work = journal.devices_at_work(store.run_folder(run_id))
    tasks = [task for task in plan.tasks if task.position not in finished]
    tasks.sort(key=lambda task: (at_work.get(task.position) != task.device.name, task.pool is not None))
    return TaskQueue(tasks, at_work)


def _see_through(runners: list[Runner], queue: TaskQueue, context: Context, teardown_s: float) -> None:
    running: list[Future[None]] = []
    try:
        running += in_threads(runner.run for runner in runners)
        for future in wait(running, return_when=FIRST_EXCEPTION).done:
            future.result()
    except BaseException:
        context.cancelled.set()
        queue.close()
        with suppress(KeyboardInterrupt):  # A second Ctrl-C leaves the rest to the devices' own deadlines.
            stopping = in_threads(runner.stop_job for runner in runners)
            wait(running + stopping, timeout=STOP_WAIT_S)
            if teardown_s and wait(stopping, timeout=0).not_done:
                wait(stopping, timeout=teardown_s)
                wait(running, timeout=STOP_WAIT_S)
        raise

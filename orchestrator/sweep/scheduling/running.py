"""Running a plan: one thread for each device."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from typing import Protocol

from orchestrator.devices.bundle import recipe
from orchestrator.devices.bundle.secret_env import Secrets
from orchestrator.errors import InputError, OrchError
from orchestrator.host.open_files import make_room_for
from orchestrator.host.threads import in_threads, taking_turns, wait_awake
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.results.baselines import note_baseline
from orchestrator.results.packing import pack_launches
from orchestrator.results.planned import forget_planned, note_planned
from orchestrator.results.sharing import share_repeats
from orchestrator.results.store import Store
from orchestrator.results.types import Result, Run
from orchestrator.sweep import journal
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.early_links import EarlyLinks
from orchestrator.sweep.device.upkeep import LINE_S
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.plan import Plan, Task
from orchestrator.sweep.planning.resume import record_of, require_same_inputs
from orchestrator.sweep.planning.secret_names import secret_names
from orchestrator.sweep.scheduling.queue import TaskQueue
from orchestrator.sweep.settings import Settings

STOP_WAIT_S = 20
_QUIET_STOP_S = 1
_STOPPING = "stopping the devices' work; press Ctrl-C to stop waiting for that"
_FEW_FILES = "devices take turns, {} at a time, because few files may be open; raise `ulimit -n`"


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
    """The handshakes have begun, so this is the time to load what the jobs will need."""
    from orchestrator.sweep.scheduling.device_runner import DeviceRunner

    Result.model_rebuild()
    if any(task.runtime.formats for task in tasks):
        import_module("numpy")
    devices = {task.device.name: task.device for task in tasks}
    return [DeviceRunner(device, queue, context, partial(queue.upcoming, name)) for name, device in devices.items()]


def run_plan(
    plan: Plan, store: Store, observer: Observer, settings: Settings, make_runners: MakeRunners | None = None
) -> Run:
    """Without `make_runners`, this machine drives every device."""
    if make_runners is None:
        _require_within_reach(plan)
        make_runners = _local_runners
    if plan.resumes:
        require_same_inputs(plan, store.plan_of(plan.resumes), plan.resumes)
    secrets = Secrets.read(secret_names(plan.tasks))
    run_id = plan.resumes or store.begin_run(plan.planned, plan.inventory, plan.playbook, record_of(plan))
    toolchains = Toolchains(plan.toolchains, partial(observer.notice, "host"), secrets.mask)
    with store.running(run_id), closing(EarlyLinks(observer.notice)) as links:
        try:
            note_planned(store.run_folder(run_id), {task.position: task.identity for task in plan.tasks})
            if settings.baseline:
                note_baseline(store, run_id, settings.baseline, settings.threshold, settings.fail_on_drift)
            context = Context(
                run_id, store, observer, toolchains, settings, secrets, link=links.take, pick_kit=plan.picked.pick
            )
            devices = len(plan.by_device())
            if (at_once := make_room_for(devices)) < devices:
                observer.notice("host", _FEW_FILES.format(at_once))
            elif make_runners is _local_runners:
                links.open({task.device.name: task.device for task in plan.tasks}.values())
            queue = _remaining(plan, store, run_id, in_turns=at_once < devices)
            teardown_s = LINE_S * max((len(task.device.spec.teardown) for task in plan.tasks), default=0)
            _see_through(make_runners(plan.tasks, queue, context), queue, context, at_once, teardown_s)
            pack_launches(store.run_folder(run_id), store.load(run_id).results)
            share_repeats(store, run_id, [f"*/{recipe.NAME}", "*/launch-1/status", "*/output-*.npy"])
            forget_planned(store.run_folder(run_id))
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


def _remaining(plan: Plan, store: Store, run_id: str, *, in_turns: bool) -> TaskQueue:
    """The tasks with no result. One that is still on a device comes first there, and a pool's come last."""
    finished = {*store.positions(run_id), *(task.against.position for task in plan.tasks if task.against)}
    at_work = journal.devices_at_work(store.run_folder(run_id))
    tasks = [task for task in plan.tasks if task.position not in finished]
    if in_turns:  # Twins that waited for such a task could hold every turn, so that its device never got one.
        tasks = [task for task in tasks if at_work.get(task.position, task.device.name) == task.device.name]
    tasks.sort(key=lambda task: (at_work.get(task.position) != task.device.name, task.pool is not None))
    return TaskQueue(tasks, at_work)


def _see_through(runners: list[Runner], queue: TaskQueue, context: Context, at_once: int, teardown_s: float) -> None:
    def run(runner: Runner) -> None:
        if not context.cancelled.is_set():  # Its turn may come only after an interrupt.
            runner.run()

    running: list[Future[None]] = []
    try:
        for in_turn in taking_turns((partial(run, runner) for runner in runners), at_once):
            running += in_threads([in_turn])  # One at a time, so that an interrupt here knows which to wait for.
        wait_awake(running, until_error=True)
    except BaseException:
        context.cancelled.set()
        queue.close()
        with suppress(KeyboardInterrupt):  # A second Ctrl-C leaves the rest to the devices' own deadlines.
            stopping = in_threads(runner.stop_job for runner in runners)
            if not wait_awake(running + stopping, _QUIET_STOP_S):
                in_threads([partial(context.observer.notice, "host", _STOPPING)])  # Its reader may be what is stuck.
                wait_awake(running + stopping, STOP_WAIT_S - _QUIET_STOP_S)
            if teardown_s and not wait_awake(stopping, 0):
                wait_awake(stopping, teardown_s)
                wait_awake(running, STOP_WAIT_S)
        raise

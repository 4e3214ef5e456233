"""Running a plan: one thread for each device."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import suppress
from functools import partial
from typing import Protocol, TypeVar

from orchestrator.errors import OrchError
from orchestrator.models.toolchains import Toolchains
from orchestrator.results.store import Store
from orchestrator.results.types import Run
from orchestrator.sweep.board import Board
from orchestrator.sweep.context import Context
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.plan import Plan, Task
from orchestrator.sweep.resume import record_of, remaining, require_same_inputs
from orchestrator.sweep.settings import Settings
from orchestrator.sweep.worker import Worker

T = TypeVar("T")

STOP_WAIT_S = 20


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `run` holds the results that had finished."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


class Hand(Protocol):
    """Sees one device's tasks through, as a `Worker` does."""

    def run(self) -> None: ...

    def stop_job(self) -> None: ...


Staff = Callable[[list[Task], Board, Context], list[Hand]]


def _workers(tasks: list[Task], board: Board, context: Context) -> list[Hand]:
    devices = {task.device.name: task.device for task in tasks}
    return [Worker(device, board, context) for device in devices.values()]


def run_plan(plan: Plan, store: Store, observer: Observer, settings: Settings, staff: Staff = _workers) -> Run:
    if plan.resumes:
        require_same_inputs(plan, store.plan_of(plan.resumes), plan.resumes)
    run_id = plan.resumes or store.begin_run(plan.planned, plan.inventory, plan.playbook, record_of(plan))
    toolchains = Toolchains(plan.toolchains, partial(observer.notice, "host"))
    with store.running(run_id):
        try:
            context = Context(run_id, store, observer, toolchains, settings)
            board = remaining(plan, store, run_id)
            _sweep(staff(plan.tasks, board, context), board, context)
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


def _sweep(workers: list[Hand], board: Board, context: Context) -> None:
    running: list[Future[None]] = []
    try:
        running += in_threads(worker.run for worker in workers)
        for future in wait(running, return_when=FIRST_EXCEPTION).done:
            future.result()
    except BaseException:
        context.cancelled.set()
        board.close()
        with suppress(KeyboardInterrupt):  # a second Ctrl-C leaves the rest to the devices' own deadlines
            wait(running + in_threads(worker.stop_job for worker in workers), timeout=STOP_WAIT_S)
        raise


def in_threads(functions: Iterable[Callable[[], T]]) -> list[Future[T]]:
    """Unlike an executor's threads, these are daemons: a frozen device cannot keep the process alive after Ctrl-C."""

    def call(function: Callable[[], T], future: Future[T]) -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 (raised again by the future)
            future.set_exception(error)

    futures: list[Future[T]] = []
    for function in functions:
        futures.append(Future())
        threading.Thread(target=call, args=(function, futures[-1]), daemon=True).start()
    return futures

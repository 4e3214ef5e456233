"""Running a plan: one thread for each device."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from typing import TypeVar

from orchestrator.models.toolchains import Toolchains
from orchestrator.results.store import Store
from orchestrator.results.types import Run
from orchestrator.sweep.context import Context
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.plan import Plan
from orchestrator.sweep.settings import Settings
from orchestrator.sweep.worker import Worker

T = TypeVar("T")

STOP_WAIT_S = 15


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `run` holds the results that had finished."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


def run_plan(plan: Plan, store: Store, observer: Observer, settings: Settings) -> Run:
    run_id = store.begin_run(len(plan.tasks), plan.inventory, plan.playbook)
    toolchains = Toolchains(plan.toolchains, partial(observer.notice, "host"))
    context = Context(run_id, store, observer, toolchains, settings)
    workers = [Worker(tasks, context) for tasks in plan.by_device().values()]
    running: list[Future[None]] = []
    try:
        running += in_threads(worker.run for worker in workers)
        wait(running)
    except KeyboardInterrupt:
        context.cancelled.set()
        wait(running + in_threads(worker.stop_job for worker in workers), timeout=STOP_WAIT_S)
        store.end_run(run_id, "interrupted")
        raise Interrupted(store.load(run_id)) from None
    for future in running:
        future.result()  # a worker raises only if the store fails
    store.end_run(run_id, "finished")
    return store.load(run_id)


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

"""Running functions side by side."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from orchestrator.host.open_files import make_room_for

T = TypeVar("T")

_WAKE_S = 0.2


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


def taking_turns(functions: Iterable[Callable[[], T]], at_once: int) -> list[Callable[[], T]]:
    """The same functions, of which only so many run at a time."""
    turns = threading.Semaphore(at_once)

    def in_turn(function: Callable[[], T]) -> T:
        with turns:
            return function()

    return [partial(in_turn, function) for function in functions]


def start_on_devices(functions: Iterable[Callable[[], T]]) -> list[Future[T]]:
    """Each function reaches one device. As many run at once as the limit of open files allows."""
    functions = list(functions)
    return in_threads(taking_turns(functions, make_room_for(len(functions))))


def on_devices(functions: Iterable[Callable[[], T]]) -> list[T]:
    """Like `start_on_devices`, but waits for what the functions return."""
    futures = start_on_devices(functions)
    wait_awake(futures)
    return [future.result() for future in futures]


def wait_awake(futures: Collection[Future[T]], timeout: float = math.inf, *, until_error: bool = False) -> bool:
    """Whether all ended in time. With `until_error`, the first to fail raises its error here.

    It wakes now and then, since a signal that the kernel gives to another thread does not end this one's wait.
    """
    deadline = time.monotonic() + timeout
    ended: SimpleQueue[Future[T]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    left = len(futures)
    while left:
        try:
            future = ended.get(timeout=max(0, min(deadline - time.monotonic(), _WAKE_S)))
        except Empty:
            if time.monotonic() >= deadline:
                return False
        else:
            left -= 1
            if until_error:
                future.result()
    return True

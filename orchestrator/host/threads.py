"""Running functions side by side."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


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

"""Real deadlines for blocking work.

The libraries below offer idle timeouts at best, and some calls have none. So the work runs in threads, and the caller
only waits: when time is up it hangs up on whatever the work opened, and raises.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from orchestrator.errors import DeviceError

T = TypeVar("T")

CONNECT_TIMEOUT = 20.0
CHECK_LINK = "Check that the device is on, and its cable or network."
_WIND_DOWN = 0.5  # Threads get this many seconds to end. One that is stuck on a frozen link is left behind.


def unreachable(message: str, fix: str = CHECK_LINK) -> DeviceError:
    return DeviceError("unreachable", message, fix)


def reason(error: BaseException) -> str:
    """A library's error in plain words, without its errno."""
    if isinstance(error, EOFError):
        return "the connection closed"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


class Operation:
    """One piece of work against `peer`, which gets `timeout` seconds in all and `stall` seconds between bytes."""

    def __init__(self, peer: str, timeout: float, stall: float | None = None) -> None:
        self.peer = peer
        self.stall = stall
        self.ended = False
        self._timeout = timeout
        self._moved_at = time.monotonic()
        self._deadline = self._moved_at + timeout
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self._hang_ups: list[Callable[[], object]] = []
        self._keeps: list[Callable[[], object]] = []
        self._threads: list[threading.Thread] = []

    def run(self, work: Callable[[], T]) -> T:
        """Return what `work` returns. Whatever goes wrong in it is raised as a `DeviceError`."""
        results: list[T] = []

        def finish() -> None:
            results.append(work())
            self.end()

        try:
            self.spawn(finish)
            self._wait()
        except BaseException as interrupt:  # noqa: BLE001 - Ctrl-C must hang up too, and is raised below
            self.end()
            self._error = interrupt
        if self._error:
            self.spawn(self._hang_up)
        patience = time.monotonic() + _WIND_DOWN
        for thread in self._threads:
            thread.join(max(0, patience - time.monotonic()))
        if self._error:
            raise self._error
        for keep in self._keeps:
            keep()
        return results[0]

    def spawn(self, work: Callable[[], object]) -> threading.Thread:
        """Run part of the work in a thread of its own. If it fails, the operation fails."""

        def guarded() -> None:
            try:
                work()
            except DeviceError as error:
                self.end(error)
            except Exception as error:  # noqa: BLE001 - paramiko and adbutils raise all sorts on a broken link
                failure = unreachable(f"the link to {self.peer} failed: {reason(error)}")
                failure.__cause__ = error
                self.end(failure)

        thread = threading.Thread(target=guarded, name=self.peer, daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread

    def on_failure(self, hang_up: Callable[[], object]) -> None:
        """Say how to release something that the work has just opened. Raises if the operation is already over."""
        with self._changed:
            if not self.ended:
                self._hang_ups.append(hang_up)
                return
        hang_up()
        raise TimeoutError

    def on_success(self, keep: Callable[[], object]) -> None:
        """Say how to hand on something for reuse, once it is certain that nothing will hang up on it."""
        self._keeps.append(keep)

    def pause(self, seconds: float) -> None:
        """Wait before a retry. Raises if the operation ends meanwhile."""
        with self._changed:
            if self._changed.wait_for(lambda: self.ended, seconds):
                raise TimeoutError

    def moved(self) -> None:
        self._moved_at = time.monotonic()

    def hurry(self, seconds: float) -> None:
        """Leave the work at most this much longer."""
        with self._changed:
            self._deadline = min(self._deadline, time.monotonic() + seconds)
            self._changed.notify_all()

    def end(self, error: DeviceError | None = None) -> None:
        """Settle the outcome. The first call wins, since later failures are only its echoes."""
        with self._changed:
            if not self.ended:
                self.ended = True
                self._error = error
                self._changed.notify_all()

    def _wait(self) -> None:
        with self._changed:
            while not self.ended:
                now = time.monotonic()
                stalls_at = math.inf if self.stall is None else self._moved_at + self.stall
                if now >= self._deadline:
                    self.end(unreachable(f"{self.peer} did not answer within {self._timeout:g} s"))
                elif now >= stalls_at:
                    self.end(unreachable(f"no data moved to or from {self.peer} for {self.stall:g} s"))
                else:
                    self._changed.wait(min(self._deadline - now, stalls_at - now, threading.TIMEOUT_MAX))

    def _hang_up(self) -> None:
        for hang_up in self._hang_ups:
            with suppress(Exception):  # It may be closed or broken already.
                hang_up()

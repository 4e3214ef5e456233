"""Ctrl-C, SIGTERM and SIGHUP each stop the command, whenever they come and whichever thread they reach.

Python alone loses some. It runs a handler only once the main thread wakes, and a `KeyboardInterrupt` that is raised in
a finalizer or an import can be dropped. So a signal is noted, and the main thread is woken until it can act on it.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

INTERRUPTED = 130

_NUDGE = signal.SIGURG  # Nothing else uses it, and by default it does nothing.
_NUDGE_S = 0.02
_ECHO_S = 0.2  # `timeout` and `make` pass on a signal that their group got too. That is no second Ctrl-C.


def leave_on_signals() -> None:
    """For as long as there is nothing to tidy up."""
    _handle_stops(lambda *_: os._exit(INTERRUPTED))


@contextmanager
def interrupt_on_signals() -> Iterator[None]:
    """A signal raises `KeyboardInterrupt` in the block. If that escapes, even as another error, the process exits."""
    interrupter = _Interrupter()
    try:
        try:
            interrupter.install()
            yield
        finally:
            leave_on_signals()
            signal.signal(_NUDGE, lambda *_: None)
    except BaseException:
        if interrupter.told_at is None:
            raise
    if interrupter.told_at is not None:
        sys.exit(INTERRUPTED)


class _Interrupter:
    def __init__(self) -> None:
        self.told_at: float | None = None
        self._is_owed = False
        self._wakeups, self._waker = os.pipe()

    def install(self) -> None:
        os.set_blocking(self._waker, False)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(_NUDGE, self._interrupt)
        threading.Thread(target=self._nudge_main_thread, daemon=True).start()
        sys.unraisablehook = self._on_dropped
        _handle_stops(self._on_signal)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self.told_at is None or time.monotonic() - self.told_at > _ECHO_S:
            self.told_at = time.monotonic()
            self._is_owed = True
            self._interrupt(number, frame)

    def _interrupt(self, _number: int, frame: FrameType | None) -> None:
        if not self._is_owed:
            return
        if _could_be_dropped(frame):
            os.write(self._waker, b"\0")
        else:
            self._is_owed = False
            raise KeyboardInterrupt

    def _on_dropped(self, dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            self._is_owed = True
            os.write(self._waker, b"\0")
        else:
            sys.__unraisablehook__(dropped)

    def _nudge_main_thread(self) -> None:
        """Python writes each signal's number to the pipe at once, from whichever thread got it."""
        while numbers := os.read(self._wakeups, 4096):
            if set(numbers) != {_NUDGE}:
                time.sleep(_NUDGE_S)
                signal.pthread_kill(threading.main_thread().ident or 0, _NUDGE)


def _could_be_dropped(frame: FrameType | None) -> bool:
    """Whether the main thread is in an import, or in the hook for what a finalizer raised."""
    while frame:
        if (
            frame.f_code.co_filename.startswith("<frozen importlib")
            or frame.f_code is _Interrupter._on_dropped.__code__
        ):
            return True
        frame = frame.f_back
    return False


def _handle_stops(handler: Callable[[int, FrameType | None], object]) -> None:
    signal.signal(signal.SIGTERM, handler)
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # A script's `&` ignores the first, and nohup the second.
            signal.signal(number, handler)

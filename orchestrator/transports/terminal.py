"""Joining the user's terminal to one on a device."""

from __future__ import annotations

import os
import select
import shutil
import signal
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

OPENING_S = 20
_STDIN, _STDOUT = 0, 1


@dataclass(frozen=True)
class Terminal:
    """The device's end."""

    read: Callable[[], bytes]  # It returns nothing once the command has ended.
    write: Callable[[bytes], object]
    resize: Callable[[int, int], object]  # It takes columns, then rows.
    close: Callable[[], object]


def terminal_type() -> str:
    name = os.environ.get("TERM", "")
    return name if name.replace("-", "").isalnum() else "xterm"


def relay(terminal: Terminal) -> None:
    """Until the command ends or the link does. Ctrl-C goes to the device."""
    ended = threading.Event()

    def resize(*_: object) -> None:
        with suppress(OSError):
            terminal.resize(*shutil.get_terminal_size())

    def forward_keys() -> None:
        with suppress(OSError, EOFError):
            while not ended.is_set():
                if select.select([_STDIN], [], [], 0.1)[0]:
                    keys = os.read(_STDIN, 4096)
                    terminal.write(keys or b"\nexit\n")  # A script was piped in, and has ended.
                    if not keys:
                        return

    with ExitStack() as cleanup, _raw_keyboard():
        cleanup.callback(terminal.close)
        cleanup.callback(ended.set)
        cleanup.callback(signal.signal, signal.SIGWINCH, signal.signal(signal.SIGWINCH, resize))
        resize()
        threading.Thread(target=forward_keys, daemon=True).start()
        with suppress(OSError, EOFError), open(_STDOUT, "wb", buffering=0, closefd=False) as screen:
            while shown := terminal.read():
                screen.write(shown)


@contextmanager
def _raw_keyboard() -> Iterator[None]:
    if not os.isatty(_STDIN):
        yield
        return
    before = termios.tcgetattr(_STDIN)
    tty.setraw(_STDIN, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(_STDIN, termios.TCSADRAIN, before)

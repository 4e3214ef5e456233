"""This machine's cores, which `local://`'s timed launches must not share with the host's own heavy work."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WAKE_S = 0.2


class Cores:
    """Any amount of work may run at once, and so may several launches, but never one beside the other.

    Work goes first. It may hold a lock that other work waits for, so it must never queue behind a waiting launch.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._work = 0  # This counts work that is waiting too.
        self._launches = 0

    @contextmanager
    def working(self) -> Iterator[None]:
        """Waits for the launches that have begun. It may be nested, but not used within `timing`."""
        try:
            with self._changed:
                self._work += 1
                self._changed.wait_for(lambda: not self._launches)
            yield
        finally:
            with self._changed:
                self._work -= 1
                self._changed.notify_all()

    @contextmanager
    def timing(self, waiting: Callable[[], object]) -> Iterator[None]:
        """Waits for all work to end. Meanwhile `waiting` is called now and then, and may raise to give up."""
        while not self._begin_launch():
            waiting()
        try:
            yield
        finally:
            with self._changed:
                self._launches -= 1
                self._changed.notify_all()

    def _begin_launch(self) -> bool:
        with self._changed:
            is_free = self._changed.wait_for(lambda: not self._work, _WAKE_S)
            if is_free:
                self._launches += 1
            return is_free


CORES = Cores()

"""Carrying a transfer through dropped links, for as long as it gets further."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from orchestrator.errors import DeviceError, LaunchLost

T = TypeVar("T")
Mend = Callable[[DeviceError], object]

MOST_IDLE_DROPS = 4  # A cut can also fall where no bytes move, as while the device hashes a file.
MOST_SETBACKS = 2


class Headway:
    """How far one transfer has come. `mend` makes the link again after a fault; without it, nothing is repeated."""

    def __init__(self, mend: Mend | None) -> None:
        self._mend = mend
        self._reached: int | None = None
        self._idle_drops = 0
        self._setbacks = 0

    def note(self, reached: int) -> None:
        """Only bytes that the far end is known to hold count, since those that were sent may never have arrived."""
        if self._reached is not None and reached < self._reached:
            self._setbacks += 1
        elif reached != self._reached:
            self._idle_drops = 0
        self._reached = reached

    def see_through(self, step: Callable[[], T]) -> T:
        """Repeat a step that takes up where it left off. A fault before its first `note` is no fault of a transfer."""
        fault = None
        while True:
            try:
                if fault and self._mend:
                    self._mend(fault)
                return step()
            except DeviceError as error:
                self._idle_drops += 1
                is_stuck = self._idle_drops > MOST_IDLE_DROPS or self._setbacks > MOST_SETBACKS
                if is_stuck or self._reached is None or self._mend is None or isinstance(error, LaunchLost):
                    raise
                fault = error

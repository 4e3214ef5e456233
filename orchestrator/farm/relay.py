"""How a lab PC calls its controller. Dask lets only the controller call, so it keeps coming to collect."""

from __future__ import annotations

import itertools
import threading
import time
from dataclasses import dataclass
from typing import Any

from orchestrator.farm import wire
from orchestrator.sweep.context import Cancelled

POLL_S = 10
SILENCE_S = 180  # After this long without a call, either side takes the other for dead.


@dataclass(frozen=True)
class Call:
    device: str | None  # It goes to this device's `RemoteRunner`, or with None to the `Pc` itself.
    method: str
    arguments: tuple[Any, ...]
    ticket: int | None = None  # It has one only if it wants an answer.


class Relay:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._outbox: list[Call] = []
        self._answers: dict[int, bytes] = {}
        self._tickets = itertools.count()
        self._heard_at = time.monotonic()
        self._closed = False

    @property
    def is_open(self) -> bool:
        self._closed = self._closed or time.monotonic() - self._heard_at > SILENCE_S
        return not self._closed

    def tell(self, device: str | None, method: str, *arguments: object) -> None:
        """Never waits, so progress reports cannot slow a push or a launch."""
        self._post(Call(device, method, arguments))

    def ask(self, device: str | None, method: str, *arguments: object) -> Any:
        """What the controller returns or raises. Raises `Cancelled` once the controller is gone."""
        with self._changed:
            ticket = next(self._tickets)
            self._post(Call(device, method, arguments, ticket))
            while ticket not in self._answers:
                if not self.is_open:
                    raise Cancelled
                self._changed.wait(POLL_S)
            answer = self._answers.pop(ticket)
        return wire.outcome(answer)

    def collect(self) -> list[Call]:
        with self._changed:
            self._heard_at = time.monotonic()
            self._changed.wait_for(lambda: self._outbox or self._closed, POLL_S)
            if self._closed:
                raise ConnectionError("it had given this run up")
            messages = self._outbox
            self._outbox = []
            return messages

    def answer(self, ticket: int, attempted: bytes) -> None:
        with self._changed:
            self._heard_at = time.monotonic()
            self._answers[ticket] = attempted
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _post(self, message: Call) -> None:
        with self._changed:
            if self.is_open:
                self._outbox.append(message)
                self._changed.notify_all()

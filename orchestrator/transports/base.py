"""The one interface that every transport offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

Sink = Callable[[bytes], object]


@dataclass(frozen=True)
class Completed:
    """A command that ran to its end, with the status that the device itself reported."""

    status: int
    stdout: bytes
    stderr: bytes


class Transport(Protocol):
    def run(
        self,
        command: str,
        *,
        timeout: float,
        stall: float | None = None,
        stdin: Iterable[bytes] = (),
        stdout: Sink | None = None,
    ) -> Completed:
        """Run a short POSIX `sh` command, streaming bytes in and out unchanged.

        With a `stdout` sink, output goes there instead of into the result. Raises `DeviceError` if the link is lost,
        if `timeout` seconds pass, or if no byte moves for `stall` seconds. Several threads may call it at once.
        """

    def interact(self, command: str) -> None:
        """Run a command on a terminal that is joined to the user's, for as long as it takes."""

    def close(self) -> None:
        """Drop the link. Commands still running in other threads raise `DeviceError`."""

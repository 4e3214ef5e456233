"""What every transport does alike: deadlines, closing, and whose error is raised."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable

from orchestrator.errors import DeviceError
from orchestrator.transports.base import Completed, Sink
from orchestrator.transports.operation import Operation, unreachable
from orchestrator.transports.streams import Streams


class BaseTransport(ABC):
    """Implements `Transport` on top of a plain blocking `execute`."""

    is_live = True  # A command's streams flow while it runs.
    reuses_connection = False  # A command takes over the connection of the one before it.

    def __init__(self, peer: str) -> None:
        self.peer = peer
        self._closed = False
        self._running: set[Operation] = set()

    @abstractmethod
    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        """Run the command and return the status that the device reported, after all of its output."""

    @abstractmethod
    def interact(self, command: str) -> None: ...

    def run(
        self,
        command: str,
        *,
        timeout: float,
        stall: float | None = None,
        stdin: Iterable[bytes] = (),
        stdout: Sink | None = None,
    ) -> Completed:
        operation = Operation(self.peer, timeout, stall)
        streams = Streams(operation, stdin, stdout)
        self._running.add(operation)  # It is added before the check, so that a concurrent close() cannot miss it.
        try:
            if self._closed:
                raise self._closed_error()
            status = operation.run(lambda: self.execute(command, streams, operation))
        except DeviceError:
            if streams.caller_error is None:
                raise
        finally:
            self._running.discard(operation)
        if streams.caller_error is not None:
            raise streams.caller_error
        return streams.completed(status)

    def close(self) -> None:
        self._closed = True
        for operation in self._running.copy():
            operation.end(self._closed_error())

    def _closed_error(self) -> DeviceError:
        return unreachable(f"the link to {self.peer} was closed", "Connect again.")

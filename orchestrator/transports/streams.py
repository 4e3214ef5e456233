"""The caller's side of a command's stdin, stdout and stderr."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from orchestrator.transports.base import Completed, Sink
from orchestrator.transports.operation import Operation

CHUNK = 64 * 1024  # adb's sync service takes at most this much at once.
STDERR_LIMIT = 64 * 1024
_GRACE = 2.0  # Once the caller has failed, a command gets this many seconds to notice the end of its stdin.


class Streams:
    """Keeps the caller's own exceptions apart from the link's, and tells the operation when bytes move."""

    def __init__(
        self, operation: Operation, stdin: Iterable[bytes], sink: Sink | None, errors: Sink | None = None
    ) -> None:
        """With `errors`, stderr goes there instead of into the result."""
        self.stdin_size = sum(map(len, stdin)) if isinstance(stdin, list | tuple) else None
        self.caller_error: BaseException | None = None
        self._operation = operation
        self._stdin = stdin
        self._stdout = bytearray()
        self._stderr = bytearray()
        self._sink = self._stdout.extend if sink is None else sink
        self._errors = self._stderr.extend if errors is None else errors
        self._writing = threading.Lock()
        self._close_stdin: Callable[[], object] | None = None

    def stdin(self, piece: int = CHUNK) -> Iterator[bytes]:
        """The caller's bytes in pieces of 1 to `piece`. Ends early if the caller fails or the command is over."""
        try:
            for data in self._stdin:
                for start in range(0, len(data), piece):
                    if self._abandoned():
                        return
                    yield bytes(data[start : start + piece])
                    self._operation.moved()
                if self._abandoned():
                    return
        except GeneratorExit:
            raise
        except BaseException as error:  # noqa: BLE001 - handed back to the caller
            self._caller_failed(error)

    def feed(self, write: Callable[[bytes], object], close: Callable[[], object], piece: int = CHUNK) -> None:
        """Send stdin in the background, then close it."""

        def send() -> None:
            # A command may exit without reading. If the link is at fault instead, the reading side finds out.
            with suppress(OSError, EOFError):
                for data in self.stdin(piece):
                    with self._writing:
                        if self._close_stdin:
                            write(data)
            self._end_stdin()

        self._close_stdin = close
        self._operation.spawn(send)

    def stdout(self, data: bytes) -> None:
        if self._abandoned():
            return
        try:
            self._sink(data)
        except BaseException as error:  # noqa: BLE001 - handed back to the caller
            self._caller_failed(error)
        self._operation.moved()

    def stderr(self, data: bytes) -> None:
        self._errors(data)
        del self._stderr[:-STDERR_LIMIT]  # The cause of a failure is at the end.
        self._operation.moved()

    def completed(self, status: int) -> Completed:
        return Completed(status, bytes(self._stdout), bytes(self._stderr))

    def _abandoned(self) -> bool:
        return self._operation.ended or self.caller_error is not None

    def _caller_failed(self, error: BaseException) -> None:
        self.caller_error = self.caller_error or error
        self._operation.hurry(_GRACE)
        self._operation.spawn(self._end_stdin)

    def _end_stdin(self) -> None:
        with self._writing, suppress(OSError, EOFError):
            close = self._close_stdin
            self._close_stdin = None
            if close:
                close()


def drain(read: Callable[[int], bytes], deliver: Sink) -> None:
    while data := read(CHUNK):
        deliver(data)

"""One shell that stays open on a device, so that a command costs one round trip and no login.

The shell is itself an ordinary command of the transport below. Each request is a line with a command and the size of
its stdin, and then those bytes. A line that starts with a secret marker ends the answer, on stdout and on stderr.
"""

from __future__ import annotations

import math
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from shlex import quote

from orchestrator.errors import DeviceError
from orchestrator.transports.base import Sink
from orchestrator.transports.common import BaseTransport
from orchestrator.transports.operation import Operation, unreachable
from orchestrator.transports.streams import Streams

IDLE_S = 2.0  # An unused shell ends this soon, since a server may close an idle channel as if the link had failed.
LONGEST_STDIN = 256 << 10

# The marker comes on stdin, since a job may print the device's command lines. The host sends nothing while a command
# runs, so head cannot read too far. Whatever head leaves unread is skipped, since it has no marker.
_SERVE = """read -r orch_marker; orch_n='
'
while IFS= read -r orch_line; do
case $orch_line in "$orch_marker "*) eval "${orch_line#* }" ;; *) continue ;; esac
if [ $orch_size = 0 ]; then (eval "$orch_do") </dev/null; else head -c $orch_size 2>/dev/null | (eval "$orch_do"); fi
echo "$orch_marker$?"; echo "$orch_marker" >&2
done"""


class SharedShell(BaseTransport):
    """Runs a command in the open shell if that is free, and the command's stdin is a short list. Others run alone.

    The device's `head` must be able to count bytes. A command in the shell must not leave behind a process that
    writes to its streams, and its `$$` is the shell's.
    """

    def __init__(self, transport: BaseTransport) -> None:
        super().__init__(transport.peer)
        self._transport = transport
        self._turn = threading.Lock()
        self._shell: _Shell | None = None

    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        if self._turn.acquire(blocking=False):
            try:
                fits = streams.stdin_size is not None and streams.stdin_size <= LONGEST_STDIN
                if self._shell and not (fits and self._shell.is_open):
                    self._retire(self._shell, operation)
                if fits:
                    self._shell = self._shell or _Shell(self._transport, self._turn)
                    return self._shell.execute(command, streams, operation)
            finally:
                self._turn.release()
        return self._transport.execute(command, streams, operation)

    def interact(self, command: str) -> None:
        self._transport.interact(command)

    def close(self) -> None:
        super().close()
        if shell := self._shell:
            shell.hang_up()
        self._transport.close()

    def _retire(self, shell: _Shell, operation: Operation) -> None:
        """Where the next command needs the shell's connection, it waits for that, and hears if it has failed."""
        self._shell = None
        if self._transport.reuses_connection:
            operation.on_failure(shell.hang_up)
            shell.finish()
        else:
            shell.hang_up()


class _Shell:
    def __init__(self, transport: BaseTransport, turn: threading.Lock) -> None:
        """Whoever uses it holds `turn`."""
        self.is_open = True
        self._turn = turn
        self._marker = f"~{secrets.token_hex(12)}"
        self._requests: SimpleQueue[bytes] = SimpleQueue()  # An empty one ends the shell.
        self._endings: SimpleQueue[bytes | None] = SimpleQueue()  # None says that the shell has gone.
        self._stdout = _UntilMarker(self._marker, self._endings.put)
        self._stderr = _UntilMarker(self._marker, self._endings.put)
        self._operation = Operation(transport.peer, math.inf)  # Each command has deadlines of its own.
        self._fault: DeviceError | None = None
        self._is_given_up = False
        self._thread = threading.Thread(target=self._serve, args=[transport], name=transport.peer, daemon=True)
        self._thread.start()

    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        operation.on_failure(self.hang_up)
        self._stdout.deliver = streams.stdout
        self._stderr.deliver = streams.stderr
        stdin = b"".join(streams.stdin())
        word = quote(command).replace("\n", "'\"$orch_n\"'")
        line = f"\n\n{self._marker} orch_size={len(stdin)} orch_do={word}\n"
        self._requests.put(line.encode(errors="surrogateescape") + stdin)
        status = b""
        for _ in (self._stdout, self._stderr):
            if (ending := self._endings.get()) is None:
                raise self._fault or unreachable(f"orch's shell on {operation.peer} ended before its command did")
            status += ending
        return int(status)

    def finish(self) -> None:
        """Raises a fault that no command has met."""
        self._requests.put(b"")
        self._thread.join()
        if self._fault and not self._is_given_up:
            raise self._fault

    def hang_up(self) -> None:
        self.is_open = False
        self._is_given_up = True
        self._operation.end(unreachable(f"the link to {self._operation.peer} was closed", "Connect again."))
        self._requests.put(b"")
        self._thread.join()

    def _serve(self, transport: BaseTransport) -> None:
        streams = Streams(self._operation, self._stdin(), self._stdout, self._stderr)

        def converse() -> None:
            try:
                transport.execute(_SERVE, streams, self._operation)
            finally:
                self.is_open = False
                self._requests.put(b"")

        try:
            self._operation.run(converse)
        except DeviceError as error:
            self._fault = error
        finally:
            self.is_open = False
            self._endings.put(None)

    def _stdin(self) -> Iterator[bytes]:
        yield f"{self._marker}\n".encode()
        while self.is_open:
            with suppress(Empty):
                if not (request := self._requests.get(timeout=IDLE_S)):
                    return
                yield request
                continue
            if self._turn.acquire(blocking=False):
                self.is_open = False
                self._turn.release()


class _UntilMarker:
    """A sink that passes output on to `deliver`, and gives `end` the rest of each line that the marker starts."""

    def __init__(self, marker: str, end: Callable[[bytes], object]) -> None:
        self.deliver: Sink = _discard
        self._marker = marker.encode()
        self._end = end
        self._held = b""

    def __call__(self, data: bytes) -> None:
        output, marker, rest = (self._held + data).partition(self._marker)
        self._held = marker + rest
        if not marker:  # The marker may have begun. Its first character is nowhere else in it.
            start = output.rfind(self._marker[:1], -len(self._marker))
            if start >= 0 and self._marker.startswith(output[start:]):
                output, self._held = output[:start], output[start:]
        if output:
            self.deliver(output)
        if b"\n" in rest:
            self._held = b""
            self.deliver = _discard
            self._end(rest.partition(b"\n")[0])


def _discard(_data: bytes) -> None:
    """What arrives between commands belongs to none of them."""

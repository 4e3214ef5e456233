"""Runs commands with adb's shell protocol v2 (Android 7 and later), which frames each stream and the status."""

from __future__ import annotations

import struct
from functools import partial

from orchestrator.transports.adb.conversation import Conversation
from orchestrator.transports.adb.phone import Phone
from orchestrator.transports.common import BaseTransport
from orchestrator.transports.operation import Operation
from orchestrator.transports.streams import Streams
from orchestrator.transports.terminal import OPENING_S, Terminal, relay, terminal_type

_HEADER = struct.Struct("<BI")
_STDIN, _STDOUT, _STDERR, _EXIT, _CLOSE_STDIN, _RESIZE = range(6)


class AdbTransport(BaseTransport):
    def __init__(self, peer: str, phone: Phone) -> None:
        super().__init__(peer)
        self._phone = phone

    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        # The space keeps an empty command from opening an interactive shell.
        with self._phone.open(f"shell,v2,raw: {command}", operation) as shell:
            streams.feed(
                partial(_send, shell, _STDIN),
                partial(_send, shell, _CLOSE_STDIN, b""),
            )
            while True:
                kind, data = _receive(shell)
                if kind == _EXIT:
                    return data[0]
                if kind == _STDOUT:
                    streams.stdout(data)
                elif kind == _STDERR:
                    streams.stderr(data)

    def interact(self, command: str) -> None:
        operation = Operation(self.peer, OPENING_S)
        relay(operation.run(lambda: self._terminal(command, operation)))

    def _terminal(self, command: str, operation: Operation) -> Terminal:
        shell = self._phone.open(f"shell,v2,TERM={terminal_type()},pty:{command}", operation)

        def read() -> bytes:
            kind, data = _receive(shell)
            return b"" if kind == _EXIT else data or read()

        def resize(columns: int, rows: int) -> None:
            _send(shell, _RESIZE, f"{rows}x{columns},0x0\0".encode())

        return Terminal(read, partial(_send, shell, _STDIN), resize, shell.close)

    def close(self) -> None:
        super().close()
        self._phone.server.close()


def _send(shell: Conversation, kind: int, data: bytes) -> None:
    shell.write(_HEADER.pack(kind, len(data)) + data)


def _receive(shell: Conversation) -> tuple[int, bytes]:
    kind, size = _HEADER.unpack(shell.read_exact(_HEADER.size))
    return kind, shell.read_exact(size)

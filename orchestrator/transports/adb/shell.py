"""Runs commands with adb's shell protocol v2 (Android 7 and later), which frames each stream and the status."""

from __future__ import annotations

import struct

from orchestrator.transports.adb.phone import Phone
from orchestrator.transports.common import BaseTransport
from orchestrator.transports.operation import Operation
from orchestrator.transports.streams import Streams

_HEADER = struct.Struct("<BI")
_STDIN, _STDOUT, _STDERR, _EXIT, _CLOSE_STDIN = range(5)


class AdbTransport(BaseTransport):
    def __init__(self, peer: str, phone: Phone) -> None:
        super().__init__(peer)
        self._phone = phone

    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        # The space keeps an empty command from opening an interactive shell.
        with self._phone.open(f"shell,v2,raw: {command}", operation) as shell:
            streams.feed(
                lambda data: shell.write(_HEADER.pack(_STDIN, len(data)) + data),
                lambda: shell.write(_HEADER.pack(_CLOSE_STDIN, 0)),
            )
            while True:
                kind, size = _HEADER.unpack(shell.read_exact(_HEADER.size))
                data: bytes = shell.read_exact(size)
                if kind == _EXIT:
                    return data[0]
                if kind == _STDOUT:
                    streams.stdout(data)
                elif kind == _STDERR:
                    streams.stderr(data)

    def close(self) -> None:
        super().close()
        self._phone.server.close()

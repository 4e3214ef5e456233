"""One conversation with an adb server."""

from __future__ import annotations

import socket
from contextlib import suppress
from typing import Any

from adbutils import AdbConnection, AdbError


class Conversation(AdbConnection):  # type: ignore[misc]
    """adbutils' wire protocol on a socket or ssh channel that is already open.

    The base class dials by itself, starts a local server whenever that fails, and sleeps when it closes.
    """

    def __init__(self, sock: Any) -> None:
        self._sock = sock
        self._is_tcp = getattr(sock, "family", None) in (socket.AF_INET, socket.AF_INET6)
        super().__init__("", 0)

    def _safe_connect(self) -> Any:
        return self._sock

    def request(self, service: str) -> None:
        """Raises `AdbError` with the server's words if it refuses."""
        self.send_command(service)
        if self.read_exact(4) != b"OKAY":  # Unlike check_okay(), this tells a lost link from a refusal.
            raise AdbError(self.read_string_block())

    def read_exact(self, size: int) -> bytes:
        data: bytes = super().read_exact(size)
        # The server holds a short write back until its last is acknowledged, which Linux puts off for 40 ms on a
        # connection that has talked both ways. Linux clears this option by itself, so each read sets it.
        if self._is_tcp and hasattr(socket, "TCP_QUICKACK"):
            self._sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return data

    def write(self, data: bytes) -> None:
        self._sock.sendall(data)

    def close(self) -> None:
        with suppress(OSError, EOFError):
            self._sock.shutdown(socket.SHUT_RDWR)  # Closing alone does not wake a thread that is blocked on it.
        with suppress(OSError, EOFError):
            self._sock.close()

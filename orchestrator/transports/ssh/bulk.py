"""Sending much data quickly.

ssh carries 32 kB a packet, and paramiko gives up the interpreter several times for each. With a thread for every
device, handing it to and fro would cost more than the encryption does.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from paramiko.packet import Packetizer

BATCH = 1 << 20
_PACKET_OVERHEAD = 64  # paramiko allows this much for a packet's own bytes.
_TURN = threading.Lock()
_TURN_WAIT_S = 0.1  # Turns only save time, so nobody waits long for a holder whose link has frozen.


class BatchingPacketizer(Packetizer):
    """Can hold back one thread's packets and write them together. Another thread's packet takes them along."""

    def __init__(self, socket: Any) -> None:
        super().__init__(socket)
        self._batching: threading.Thread | None = None
        # The buffer is reused, since fresh memory costs a page fault every 4 kB.
        self._buffer = bytearray()
        self._held = 0
        self._in_order = threading.Lock()

    def write_all(self, out: Any) -> None:
        with self._in_order:
            self._buffer[self._held : self._held + len(out)] = out
            self._held += len(out)
            if self._batching is threading.current_thread():
                return
            size = self._held
            self._held = 0
            try:
                super().write_all(memoryview(self._buffer)[:size])
            except BaseException:
                self._buffer = bytearray()  # The traceback holds a view, which would keep the old one from growing.
                raise

    @contextmanager
    def batch(self) -> Iterator[None]:
        self._batching = threading.current_thread()
        has_turn = _TURN.acquire(timeout=_TURN_WAIT_S)
        try:
            yield
        finally:
            if has_turn:
                _TURN.release()
            self._batching = None
            self.write_all(b"")


def send_all(channel: Any, on_moved: Callable[[], object], data: bytes) -> None:
    """As `Channel.sendall`. Only what fits the server's window is batched, since the rest must wait for an answer."""
    left = memoryview(data)

    def send_packet() -> None:
        nonlocal left
        if not (size := channel.send(left[: channel.out_max_packet_size - _PACKET_OVERHEAD])):
            raise EOFError
        left = left[size:]

    while left:
        send_packet()
        if left:
            with channel.transport.packetizer.batch():
                while left and channel.out_window_size:
                    send_packet()
        on_moved()

"""Sending much data quickly.

ssh carries 32 kB a packet, and paramiko passes each through a dozen calls, copies and locks, all under the interpreter
lock. Here a whole run of packets takes that path once. What is left for each is mostly its encryption, which runs
outside the lock, as reading the file and writing to the socket do.
"""

from __future__ import annotations

import os
import struct
import threading
from collections.abc import Callable, Iterator
from typing import Any

from paramiko import Message
from paramiko.common import MSG_CHANNEL_DATA
from paramiko.packet import Packetizer

BATCH = 1 << 20
_PACKET_OVERHEAD = 64  # paramiko allows this much for a packet's own bytes.
_DATA_HEADER = struct.Struct(">BII")  # These are the message's type, the channel and the size (RFC 4254, 5.2).
_GCM_BLOCK = 16
_LEAST_PADDING = 4
# paramiko keeps these private. If a release renames one, it builds every packet itself.
_STATE = ("aead_out", "block_engine_out", "compress_engine_out", "iv_out", "sequence_number_out", "sent_bytes")


class _Run(Message):
    """A channel's data, which paramiko passes on as one message and `BatchingPacketizer` sends as many."""

    def __init__(self, channel: Any, data: memoryview) -> None:
        super().__init__(bytes([MSG_CHANNEL_DATA]))
        self._channel = channel.remote_chanid
        self._most = channel.out_max_packet_size - _PACKET_OVERHEAD
        self._data = data

    def payloads(self) -> Iterator[tuple[bytes, memoryview]]:
        for start in range(0, len(self._data), self._most):
            piece = self._data[start : start + self._most]
            yield _DATA_HEADER.pack(MSG_CHANNEL_DATA, self._channel, len(piece)), piece


class BatchingPacketizer(Packetizer):
    """Writes all the packets of a run together."""

    def __init__(self, socket: Any) -> None:
        super().__init__(socket)
        self._in_order = threading.Lock()
        # The buffer is reused, since fresh memory costs a page fault every 4 kB.
        self._buffer = bytearray()
        self._held = 0
        self._knows_state = all(f"_Packetizer__{name}" in vars(self) for name in _STATE)

    def send_message(self, data: Message) -> None:
        with self._in_order:
            try:
                if isinstance(data, _Run):
                    self._hold_run(data)
                else:
                    super().send_message(data)
                super().write_all(memoryview(self._buffer)[: self._held])
            except BaseException:
                self._buffer = bytearray()  # The traceback holds a view, which would keep the old one from growing.
                raise
            finally:
                self._held = 0

    def write_all(self, out: Any) -> None:
        if self._in_order.locked():
            self._hold(out)
        else:  # This is the greeting, which comes before any packet.
            super().write_all(out)

    def _hold(self, out: bytes) -> None:
        self._buffer[self._held : self._held + len(out)] = out
        self._held += len(out)

    def _hold_run(self: Any, run: _Run) -> None:
        payloads = list(run.payloads())
        if self._knows_state and self._Packetizer__aead_out and not self._Packetizer__compress_engine_out:
            # paramiko builds the last packet, and so sees when it is time for new keys.
            self._hold_sealed(payloads[:-1])
            del payloads[:-1]
        for payload in payloads:
            Packetizer.send_message(self, Message(b"".join(payload)))

    def _hold_sealed(self: Any, payloads: list[tuple[bytes, memoryview]]) -> None:
        """Build AES-GCM packets (RFC 5647, 7). The nonces are taken first, so that no failure can repeat one."""
        encrypt, nonce = self._Packetizer__block_engine_out.encrypt, self._Packetizer__iv_out
        fixed, first = nonce[:4], int.from_bytes(nonce[4:], "big")
        *nonces, self._Packetizer__iv_out = (
            fixed + ((first + index) % 2**64).to_bytes(8, "big") for index in range(len(payloads) + 1)
        )
        noise = os.urandom(_GCM_BLOCK + _LEAST_PADDING)
        for nonce, (header, piece) in zip(nonces, payloads, strict=True):
            padding = _LEAST_PADDING + -(1 + len(header) + len(piece) + _LEAST_PADDING) % _GCM_BLOCK
            plain = b"".join((bytes([padding]), header, piece, noise[:padding]))
            length = len(plain).to_bytes(4, "big")
            self._hold(length)
            self._hold(encrypt(nonce, plain, length))
        self._Packetizer__sequence_number_out = (self._Packetizer__sequence_number_out + len(payloads)) % 2**32
        self._Packetizer__sent_bytes += self._held


def send_all(channel: Any, on_moved: Callable[[], object], data: bytes) -> None:
    """As `Channel.sendall`. Each run is as much as fits the server's window."""
    left = memoryview(data)
    while left:
        with channel.lock:
            if not (size := channel._wait_for_send_window(len(left))):  # It takes one packet's worth.
                raise EOFError
            more = min(len(left) - size, channel.out_window_size)
            channel.out_window_size -= more
        channel.transport._send_user_message(_Run(channel, left[: size + more]))
        left = left[size + more :]
        on_moved()

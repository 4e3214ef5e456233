"""Compressing a push, when its files shrink, the link is slow and the device can unpack them.

The stream is a series of whole frames, each with its own checksum. An unpacker passes on what it has as it goes, so
a cut leaves the device with the same start of each file as a plain push would.
"""

from __future__ import annotations

import gzip
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from orchestrator.devices.bundle.files import Blob
from orchestrator.transports.base import Transport
from orchestrator.transports.shared_shell import LONGEST_STDIN

_FIRST_FRAME_BYTES = 512 << 10  # The link is idle until this is packed. Each later frame is twice the last.
_FRAME_BYTES = 4 << 20
_BUFFERED_BYTES = 4 << 20  # Even a slow link can take this much at once, and is then busy for a while.
_LEAST_SAVED_BYTES = 2 << 20  # A smaller saving would not pay for timing the link.
_LEAST_SAVED_SHARE = 0.1
_SAMPLES, _SAMPLE_BYTES = 32, 8 << 10
_TIMED_BYTES = LONGEST_STDIN  # This much can go through the open shell, which spares the timing a login's noise.
_TIMEOUT_S = 120
_TRIAL = b"Can this device unpack what orch sends?\n" * 8


@dataclass(frozen=True)
class Codec:
    unpacker: str
    compress: Callable[[bytes, int], bytes]
    levels: tuple[int, ...]  # The fastest is first.
    pays_below: float  # On a link of more bytes a second, a weak device's unpacker would hold the push up.

    def pack(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """Each frame is compressed while the one before is sent, as hard as the link leaves time for."""
        step = len(self.levels) // 2
        unhindered = 0  # This many bytes have been sent since the link last held a frame up.
        blocks = _blocks(pieces)
        with ThreadPoolExecutor(1) as pool:
            frame, _ = self._timed(next(blocks), step)
            for block in blocks:
                started = time.monotonic()
                ahead = pool.submit(self._timed, block, step)
                yield frame
                sending_s = time.monotonic() - started
                sent = len(frame)
                frame, packing_s = ahead.result()
                unhindered = unhindered + sent if packing_s > sending_s else 0
                if unhindered > _BUFFERED_BYTES:
                    step = max(step - 1, 0)
                elif 2 * packing_s < sending_s:
                    step = min(step + 1, len(self.levels) - 1)
        yield frame

    def _timed(self, block: bytes, step: int) -> tuple[bytes, float]:
        started = time.monotonic()
        return self.compress(block, self.levels[step]), time.monotonic() - started


def _zstd(data: bytes, level: int) -> bytes:
    import zstandard  # Most runs never need it.

    return zstandard.ZstdCompressor(level, write_checksum=True).compress(data)


# The best is first. Some builds of toybox have zcat and no gzip.
_CODECS = (
    Codec("zstd -dc", _zstd, (1, 3, 6, 9), pays_below=25e6),
    Codec("gzip -dc", gzip.compress, (1, 4, 6), pays_below=12e6),
    Codec("zcat", gzip.compress, (1, 4, 6), pays_below=12e6),
)


class Compression:
    """What is known of one device's link and unpackers. Each is tried only once, when a push first needs to know."""

    def __init__(self, *, allowed: bool = True) -> None:
        self._untried = list(_CODECS) if allowed else []
        self._codec: Codec | None = None
        self._bytes_per_s: float | None = None

    def codec_for(self, blobs: Sequence[Blob], size: int, transport: Transport, stall: float) -> Codec | None:
        """`size` of the blobs' bytes are still to be sent. A device that is silent for `stall` seconds is lost."""
        if not (self._codec or self._untried) or not _is_worth_compressing(blobs, size):
            return None
        if self._bytes_per_s is None:
            self._bytes_per_s = 0  # A link that drops while it is timed counts as slow.
            self._bytes_per_s = time_link(transport, stall)
        while not self._codec and self._untried and self._bytes_per_s < self._untried[0].pays_below:
            if _unpacks(transport, codec := self._untried.pop(0), stall):
                self._codec = codec
        return self._codec

    def give_up(self) -> None:
        self._untried = []
        self._codec = None


def time_link(transport: Transport, stall: float) -> float:
    """Its bytes a second, less what any command costs."""

    def seconds_for(data: bytes) -> float:
        started = time.monotonic()
        transport.run("cat >/dev/null", stdin=[data], timeout=_TIMEOUT_S, stall=stall)
        return time.monotonic() - started

    # A delay in this figure would make a slow link look fast, so it is the better of two.
    overhead = min(seconds_for(b"\n"), seconds_for(b"\n"))
    return _TIMED_BYTES / max(seconds_for(os.urandom(_TIMED_BYTES)) - overhead, 1e-6)


def _unpacks(transport: Transport, codec: Codec, stall: float) -> bool:
    """It gets a frame of each level, since an old unpacker may stop after the first."""
    frames = b"".join(codec.compress(_TRIAL, level) for level in codec.levels)
    done = transport.run(f"{codec.unpacker} || echo failed", stdin=[frames], timeout=_TIMEOUT_S, stall=stall)
    return done.stdout == _TRIAL * len(codec.levels)


def _is_worth_compressing(blobs: Sequence[Blob], size: int) -> bool:
    if size <= _LEAST_SAVED_BYTES or not (samples := list(_samples(blobs))):
        return False
    saved = 1 - sum(min(len(zlib.compress(sample, 1)) / len(sample), 1) for sample in samples) / len(samples)
    return saved >= _LEAST_SAVED_SHARE and saved * size >= _LEAST_SAVED_BYTES


def _samples(blobs: Sequence[Blob]) -> Iterator[bytes]:
    """They are spread evenly over all the bytes, so that a large file counts for more than a small one."""
    stride = sum(blob.size for blob in blobs) / _SAMPLES
    offset = stride / 2
    for blob in blobs:
        while offset < blob.size:
            with blob.source.open("rb") as file:
                file.seek(max(0, min(int(offset), blob.size - _SAMPLE_BYTES)))
                if sample := file.read(_SAMPLE_BYTES):
                    yield sample
            offset += stride
        offset -= blob.size


def _blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The last piece, which completes a push, gets a frame to itself. Every checksum has then been met before it."""
    held: list[bytes] = []
    size = 0
    enough = _FIRST_FRAME_BYTES
    for piece in pieces:
        if size >= enough:
            yield b"".join(held)
            held, size = [], 0
            enough = min(2 * enough, _FRAME_BYTES)
        held.append(piece)
        size += len(piece)
    if len(held) > 1:
        yield b"".join(held[:-1])
    yield b"".join(held[-1:])

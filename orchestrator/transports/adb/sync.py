"""adb's file service, as streams. adbutils' version has no deadline, and takes a missing file for an empty one."""

from __future__ import annotations

import stat
import struct
import time
from collections.abc import Iterable

from orchestrator.transports.adb.conversation import Conversation
from orchestrator.transports.base import Sink
from orchestrator.transports.operation import unreachable

_HEADER = struct.Struct("<4sI")


def push(sync: Conversation, path: str, chunks: Iterable[bytes]) -> None:
    _send(sync, b"SEND", f"{path},{stat.S_IFREG | 0o600}".encode())
    for chunk in chunks:
        _send(sync, b"DATA", chunk)
    sync.write(_HEADER.pack(b"DONE", int(time.time())))
    _receive(sync, path)


def pull(sync: Conversation, path: str, deliver: Sink) -> None:
    _send(sync, b"RECV", path.encode())
    while (data := _receive(sync, path)) is not None:
        deliver(data)


def _send(sync: Conversation, kind: bytes, data: bytes) -> None:
    sync.write(_HEADER.pack(kind, len(data)) + data)


def _receive(sync: Conversation, path: str) -> bytes | None:
    """The next piece of a file, or None once the device says that the transfer is complete."""
    kind, size = _HEADER.unpack(sync.read_exact(_HEADER.size))
    if kind in (b"OKAY", b"DONE"):
        return None
    data: bytes = sync.read_exact(size)
    if kind != b"DATA":
        fix = "Free some space on the device, or set 'workdir' to a writable folder."
        raise unreachable(f"cannot transfer {path}: {data.decode(errors='replace')}", fix)
    return data

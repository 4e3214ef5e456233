"""The memory that holds a model's inputs or outputs, on the chip and on the host, and the copies between the two."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_void_p
from dataclasses import dataclass

from device_agents.engines.ascend_library import Library

HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE = 1, 2, 3
HUGE_PAGES_FIRST = 0


@dataclass
class _Buffer:
    handle: int
    on_device: c_void_p
    room: int
    on_host: c_void_p
    used: int = 0  # Only this many bytes are copied.


class Dataset:
    def __init__(self, acl: Library, shares_memory: bool) -> None:
        self._acl = acl
        self._shares_memory = shares_memory
        self._buffers: list[_Buffer] = []
        self.handle = acl.query("aclmdlCreateDataset")
        acl.on_release("aclmdlDestroyDataset", self.handle)

    def add(self, room: int, content: bytes = b"") -> None:
        """An output that has no room gets its memory from AscendCL, in the first inference."""
        on_device = self._allocate_on_device(room) if room else c_void_p()
        handle = self._acl.query("aclCreateDataBuffer", on_device, room)
        self._acl.on_release("aclDestroyDataBuffer", handle)
        self._acl.call("aclmdlAddDatasetBuffer", self.handle, handle)
        buffer = _Buffer(handle, on_device, room, c_void_p())
        self._buffers.append(buffer)
        if content:
            self._use(buffer, len(content))
            ctypes.memmove(buffer.on_host, content, len(content))

    def rewrite(self, position: int, content: bytes) -> None:
        ctypes.memmove(self._buffers[position].on_host, content, len(content))

    def adopt_new_memory(self) -> None:
        """What AscendCL allocated is the caller's to free. Later inferences reuse it."""
        for buffer in self._buffers:
            if not buffer.room:
                buffer.on_device = c_void_p(self._acl.function("aclGetDataBufferAddr")(buffer.handle))
                if buffer.on_device:
                    self._acl.on_release("aclrtFree", buffer.on_device)

    def expect(self, sizes: list[int]) -> None:
        """Makes room on the host for outputs of these sizes."""
        for buffer, size in zip(self._buffers, sizes):
            if size:
                self._use(buffer, min(size, buffer.room or size))

    def copy_in(self) -> None:
        kind = DEVICE_TO_DEVICE if self._shares_memory else HOST_TO_DEVICE
        for one in self._buffers:
            if one.used:
                self._acl.call("aclrtMemcpy", one.on_device, one.room, one.on_host, one.used, kind)

    def copy_out(self) -> None:
        kind = DEVICE_TO_DEVICE if self._shares_memory else DEVICE_TO_HOST
        for one in self._buffers:
            if one.used:
                self._acl.call("aclrtMemcpy", one.on_host, one.used, one.on_device, one.used, kind)

    def contents(self) -> list[bytes]:
        return [ctypes.string_at(one.on_host, one.used) if one.used else b"" for one in self._buffers]

    def _use(self, buffer: _Buffer, size: int) -> None:
        buffer.used = size
        buffer.on_host = self._allocate_on_device(size) if self._shares_memory else self._allocate_pinned(size)

    def _allocate_on_device(self, size: int) -> c_void_p:
        address = c_void_p()
        self._acl.call("aclrtMalloc", byref(address), size, HUGE_PAGES_FIRST)
        self._acl.on_release("aclrtFree", address)
        return address

    def _allocate_pinned(self, size: int) -> c_void_p:
        address = c_void_p()
        self._acl.call("aclrtMallocHost", byref(address), size)
        self._acl.on_release("aclrtFreeHost", address)
        return address

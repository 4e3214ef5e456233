"""AscendCL. It needs nothing on the device but CANN and Python."""

from __future__ import annotations

import ctypes
import os
import time
from contextlib import contextmanager
from ctypes import byref, c_int, c_uint32, c_void_p
from typing import Any, Callable, Iterator, NamedTuple

from device_agents.engines import Engine, EngineError, save_tensor
from device_agents.engines.ascend_library import AclError, Library
from device_agents.engines.ascend_tensors import Tensor, describe, input_data

RUNS_ON_DEVICE = 0  # In this aclrtRunMode the CPU is the chip's own, as on a developer board, and shares its memory.
HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE = 1, 2, 3
HUGE_PAGES_FIRST = 0


class Buffer(NamedTuple):
    tensor: Tensor
    on_host: c_void_p
    on_device: c_void_p


@contextmanager
def explained_as(code: str, fix: str) -> Iterator[None]:
    """One status has many causes, so what was being done says more about the fix."""
    try:
        yield
    except AclError as error:
        raise EngineError(code, error.message, fix) from error


class Ascend(Engine):
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        self.acl = Library()

    def versions(self) -> dict[str, str]:
        parts = c_int(), c_int(), c_int()
        self.acl.call("aclrtGetVersion", *map(byref, parts))
        return {"ascendcl": ".".join(str(part.value) for part in parts)}

    def load(self) -> None:
        config = self.job["acl_config"]
        fix = "Check that the driver is loaded and suits this CANN, and that this user may open /dev/davinci*."
        with explained_as("no-accelerator", f"Check the file in 'acl_config'. {fix}" if config else fix):
            self.open_ms = average_ms(lambda: self.open_device(config), 1)
        self.soc = self.acl.text("aclrtGetSocName")
        fix = f"Build the model for {self.soc or 'this chip'}, with an atc no newer than the device's CANN."
        with explained_as("bad-model", fix):
            self.load_model()

    def open_device(self, config: str | None) -> None:
        acl = self.acl
        device = self.options["device_id"]
        acl.call("aclInit", config.encode() if config else None)
        acl.on_release("aclFinalize")
        count, context, stream, run_mode = c_uint32(), c_void_p(), c_void_p(), c_int()
        acl.call("aclrtGetDeviceCount", byref(count))
        self.device_count = count.value
        if device >= count.value:
            fix = f"Choose a 'device_id' below {count.value}." if count.value else "See what `npu-smi info` says."
            raise EngineError("no-accelerator", f"there is no NPU {device}: AscendCL finds {count.value}", fix)
        acl.call("aclrtSetDevice", device)
        acl.on_release("aclrtResetDevice", device)
        acl.call("aclrtCreateContext", byref(context), device)
        acl.on_release("aclrtDestroyContext", context)
        acl.call("aclrtCreateStream", byref(stream))
        acl.on_release("aclrtDestroyStream", stream)
        acl.call("aclrtGetRunMode", byref(run_mode))
        self.shares_memory = run_mode.value == RUNS_ON_DEVICE

    def load_model(self) -> None:
        self.model = c_uint32()
        self.acl.call("aclmdlLoadFromFile", os.fsencode(self.job["model"]), byref(self.model))
        self.acl.on_release("aclmdlUnload", self.model)
        self.description = self.acl.query("aclmdlCreateDesc")
        self.acl.on_release("aclmdlDestroyDesc", self.description)
        self.acl.call("aclmdlGetDesc", self.description, self.model)

    def feed(self) -> None:
        tensors = describe(self.acl, self.description, "Input")
        data = input_data(tensors, self.job["inputs"], self.job["seed"])
        self.input_set, self.inputs = self.dataset(tensors)
        self.output_set, self.outputs = self.dataset(describe(self.acl, self.description, "Output"))
        for buffer, content in zip(self.inputs, data):
            ctypes.memmove(buffer.on_host, content, len(content))
        self.copy_in()

    def dataset(self, tensors: list[Tensor]) -> tuple[int, list[Buffer]]:
        dataset = self.acl.query("aclmdlCreateDataset")
        buffers = []
        self.acl.on_release("aclmdlDestroyDataset", dataset)
        allocate_on_host = self.allocate_on_device if self.shares_memory else self.allocate_pinned
        for tensor in tensors:
            buffers.append(Buffer(tensor, allocate_on_host(tensor.size), self.allocate_on_device(tensor.size)))
            handle = self.acl.query("aclCreateDataBuffer", buffers[-1].on_device, tensor.size)
            self.acl.on_release("aclDestroyDataBuffer", handle)
            self.acl.call("aclmdlAddDatasetBuffer", dataset, handle)
        return dataset, buffers

    def allocate_on_device(self, size: int) -> c_void_p:
        address = c_void_p()
        self.acl.call("aclrtMalloc", byref(address), size, HUGE_PAGES_FIRST)
        self.acl.on_release("aclrtFree", address)
        return address

    def allocate_pinned(self, size: int) -> c_void_p:
        address = c_void_p()
        self.acl.call("aclrtMallocHost", byref(address), size)
        self.acl.on_release("aclrtFreeHost", address)
        return address

    def copy_in(self) -> None:
        kind = DEVICE_TO_DEVICE if self.shares_memory else HOST_TO_DEVICE
        for tensor, on_host, on_device in self.inputs:
            self.acl.call("aclrtMemcpy", on_device, tensor.size, on_host, tensor.size, kind)

    def copy_out(self) -> None:
        kind = DEVICE_TO_DEVICE if self.shares_memory else DEVICE_TO_HOST
        for tensor, on_host, on_device in self.outputs:
            self.acl.call("aclrtMemcpy", on_host, tensor.size, on_device, tensor.size, kind)

    def run(self) -> None:
        self.acl.call("aclmdlExecute", self.model, self.input_set, self.output_set)

    def save_outputs(self) -> list[dict[str, Any]]:
        self.copy_out()
        saved = []
        for index, (tensor, on_host, _) in enumerate(self.outputs):
            data = ctypes.string_at(on_host, min(tensor.size, tensor.data_size))
            saved.append(save_tensor(index, tensor.name, tensor.dtype, tensor.shape, data))
        return saved

    def details(self) -> dict[str, Any]:
        copies = {"to_device": self.copy_in, "from_device": self.copy_out}
        details = {
            "soc": self.soc or None,
            "run_mode": "device" if self.shares_memory else "host",
            "device_count": self.device_count,
            "visible_devices": os.environ.get("ASCEND_RT_VISIBLE_DEVICES"),
            "inputs": [{"name": one.name, "dtype": one.dtype, "shape": one.shape} for one, _, _ in self.inputs],
            "open_device_ms": self.open_ms,
            "copy_ms": {name: average_ms(copy, self.job["repeats"]) for name, copy in copies.items()},
        }
        return {"ascend": details}

    def close(self) -> None:
        self.acl.release()


def average_ms(action: Callable[[], None], times: int) -> float:
    started = time.perf_counter()
    for _ in range(times):
        action()
    return (time.perf_counter() - started) * 1000 / times


create = Ascend

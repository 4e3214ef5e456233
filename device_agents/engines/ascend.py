"""AscendCL. It needs nothing on the device but CANN and Python."""

from __future__ import annotations

import os
import time
from contextlib import contextmanager
from ctypes import byref, c_int, c_uint32, c_void_p
from typing import Any, Callable, Iterator

from device_agents.engines import Engine, EngineError, save_tensor
from device_agents.engines.ascend_inputs import fit_inputs
from device_agents.engines.ascend_library import AclError, Library
from device_agents.engines.ascend_memory import Dataset
from device_agents.engines.ascend_model import Model
from device_agents.engines.ascend_tensors import Tensor

RUNS_ON_DEVICE = 0  # In this aclrtRunMode the CPU is the chip's own, as on a developer board, and shares its memory.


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
            self.model = Model(self.acl, self.job["model"])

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

    def feed(self) -> None:
        self.model.describe()
        self.fitted = fit_inputs(self.model, self.job)
        self.inputs = Dataset(self.acl, self.shares_memory)
        data = {tensor.position: content for tensor, content in zip(self.fitted.tensors, self.fitted.data)}
        for tensor in self.model.all_inputs:
            # AscendCL itself writes the input that selects a gear.
            content = data.get(tensor.position, b"")
            self.inputs.add(len(content) if self.model.has_ranges else tensor.size, content)
        self.inputs.copy_in()
        if self.fitted.gear:
            self.model.select(self.fitted.gear, self.inputs.handle)
        elif self.model.has_ranges:
            self.model.set_shapes(self.fitted.tensors, self.inputs.handle)
        self.outputs = Dataset(self.acl, self.shares_memory)
        for tensor in self.model.outputs:
            self.outputs.add(tensor.size)
        self.results: list[Tensor] = []

    def feed_again(self) -> None:
        """The chip's memory is freed only at the end, so the first inputs' buffers serve for all."""
        if not self.job["came_compiled"] and any(tensor.has_aipp for tensor in self.fitted.tensors):
            problem = "samples that suit the source model cannot stand for the images that AIPP takes"
            raise EngineError("unsupported-option", problem, "Evaluate the compiled .om file, with AIPP's own images.")
        if not all(tensor.size for tensor in self.model.outputs):  # Their sizes may depend on the values.
            self.feed()
            return
        fitted = fit_inputs(self.model, self.job)
        for tensor, content in zip(fitted.tensors, fitted.data):
            self.inputs.rewrite(tensor.position, content)
        self.inputs.copy_in()

    def run(self) -> None:
        self.acl.call("aclmdlExecute", self.model.id, self.inputs.handle, self.outputs.handle)

    def timed_run(self) -> float:
        try:
            elapsed = super().timed_run()
        except AclError as error:
            if self.model.has_ranges and not self.results:
                error.fix = f"Check that the inputs' shapes lie in the ranges that atc was given. {error.fix}"
            raise
        if not self.results:  # Only an inference tells the outputs' shapes.
            self.outputs.adopt_new_memory()
            self.results = self.model.outputs_as_run(self.outputs.handle)
            self.outputs.expect([tensor.data_size for tensor in self.results])
        return elapsed

    def save_outputs(self) -> list[dict[str, Any]]:
        self.outputs.copy_out()
        return [
            save_tensor(tensor.position, tensor.name, tensor.dtype, tensor.shape, data)
            for tensor, data in zip(self.results, self.outputs.contents())
        ]

    def details(self) -> dict[str, Any]:
        copies = {"to_device": self.inputs.copy_in, "from_device": self.outputs.copy_out}
        tensors = self.fitted.tensors
        details: dict[str, Any] = {
            "soc": self.soc or None,
            "run_mode": "device" if self.shares_memory else "host",
            "device_count": self.device_count,
            "visible_devices": os.environ.get("ASCEND_RT_VISIBLE_DEVICES"),
            "inputs": [{"name": one.name, "dtype": one.dtype, "shape": one.shape} for one in tensors],
            "open_device_ms": self.open_ms,
            "copy_ms": {name: average_ms(copy, self.job["repeats"]) for name, copy in copies.items()},
        }
        if self.model.gears:
            details["gears"] = [gear.shapes for gear in self.model.gears]
        if any(one.has_aipp for one in tensors):
            details["aipp_inputs"] = [one.name for one in tensors if one.has_aipp]
        return {"ascend": details}

    def close(self) -> None:
        self.acl.release()


def average_ms(action: Callable[[], None], times: int) -> float:
    started = time.perf_counter()
    for _ in range(times):
        action()
    return (time.perf_counter() - started) * 1000 / times


create = Ascend

"""ONNX Runtime, from 1.14 (the last for Python 3.7) on."""

from __future__ import annotations

import ctypes
import os
from typing import Any

import numpy as np
import onnxruntime as ort

from device_agents.engines import OUT, Engine, failing_as, load_tensor, save_array, save_tensor

LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
GPU_PROVIDERS = {"CUDAExecutionProvider", "TensorrtExecutionProvider", "ROCMExecutionProvider"}
# Types that numpy lacks: ONNX Runtime's name, then orch's name, the ONNX type number and the size in bits.
RAW_TYPES = {
    "tensor(bfloat16)": ("bfloat16", 16, 16),
    "tensor(float8e4m3fn)": ("float8_e4m3fn", 17, 8),
    "tensor(float8e4m3fnuz)": ("float8_e4m3fnuz", 18, 8),
    "tensor(float8e5m2)": ("float8_e5m2", 19, 8),
    "tensor(float8e5m2fnuz)": ("float8_e5m2fnuz", 20, 8),
    "tensor(uint4)": ("uint4", 21, 4),
    "tensor(int4)": ("int4", 22, 4),
}


class OnnxRuntime(Engine):
    def versions(self) -> dict[str, str]:
        return {"onnxruntime": ort.__version__, "numpy": np.__version__}

    def load(self) -> None:
        self.session = self.open_session(profile=False)

    def open_session(self, *, profile: bool) -> Any:
        settings = ort.SessionOptions()
        settings.intra_op_num_threads = self.options["threads"] or 0
        settings.inter_op_num_threads = self.options["inter_op_threads"] or 0
        if settings.inter_op_num_threads > 1:  # Sequential execution would ignore them.
            settings.execution_mode = ort.ExecutionMode.ORT_PARALLEL
        settings.graph_optimization_level = getattr(ort.GraphOptimizationLevel, LEVELS[self.options["optimization"]])
        settings.enable_profiling = profile
        settings.profile_file_prefix = os.path.join(OUT, "profile")
        for key, value in self.options["session_config"].items():
            with failing_as("unsupported-option", f"cannot set '{key}'", "Correct it in 'session_config'."):
                settings.add_session_config_entry(key, value)
        for name in self.job["libraries"]:
            fix = f"Use one that was built for this device, and for ONNX Runtime {ort.__version__} or earlier."
            with failing_as("missing-library", f"cannot load the custom operators in {name}", fix):
                settings.register_custom_ops_library(os.path.abspath(name))
        # A provider that is absent is left out here, and the host reports the fallback.
        providers = [name for name in self.options["providers"] if name in ort.get_available_providers()]
        providers = providers or ["CPUExecutionProvider"]
        provider_options = [self.options["provider_options"].get(name, {}) for name in providers]
        fix = f"Check the model, and that ONNX Runtime {ort.__version__} supports its opset and IR version."
        if self.options["session_config"]:
            fix += " Check 'session_config' too."
        fix += " A custom operator needs its library in 'custom_op_libraries'."
        with failing_as("bad-model", "ONNX Runtime cannot load the model", fix):
            session = ort.InferenceSession(self.job["model"], settings, providers, provider_options)
        session.disable_fallback()
        return session

    def feed(self) -> None:
        with failing_as("crashed", "cannot feed the inputs", "Upgrade ONNX Runtime on the device if it lacks a dtype."):
            types = {node.name: node.type for node in self.session.get_inputs()}
            self.arrays = {tensor["name"]: self.array(tensor) for tensor in self.job["inputs"]}
            self.values = None
            on_gpu = self.session.get_providers()[0] in GPU_PROVIDERS
            bind = on_gpu if self.options["io_binding"] is None else self.options["io_binding"]
            if any(node.type in RAW_TYPES for node in self.session.get_inputs() + self.session.get_outputs()):
                self.values = {name: self.value(array, types[name]) for name, array in self.arrays.items()}
                bind = False
            self.binding = self.bind("cuda" if on_gpu else "cpu") if bind else None

    def array(self, tensor: dict[str, Any]) -> Any:
        array = load_tensor(tensor)
        if tensor["dtype"] in ("int4", "uint4"):  # Two share a byte, in a buffer of the logical shape.
            nibbles = np.append(array.ravel(), np.uint8(0)) & 0xF
            packed = nibbles[:-1:2] | nibbles[1::2] << 4
            array.ravel()[: packed.size] = packed
        return array.astype(object) if tensor["dtype"] == "string" else array

    def value(self, array: Any, type_name: str) -> Any:
        if type_name in RAW_TYPES:
            return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array, RAW_TYPES[type_name][1])
        return ort.OrtValue.ortvalue_from_numpy(array)

    def bind(self, device: str) -> Any:
        """Keep inputs and outputs in the provider's memory, so that copies are not timed as inference."""
        provider = self.session.get_providers()[0]
        device_id = int(self.options["provider_options"].get(provider, {}).get("device_id", 0))
        binding = self.session.io_binding()
        self.bound = {name: ort.OrtValue.ortvalue_from_numpy(a, device, device_id) for name, a in self.arrays.items()}
        for name, value in self.bound.items():
            binding.bind_ortvalue_input(name, value)
        for node in self.session.get_outputs():
            binding.bind_output(node.name, device, device_id)
        return binding

    def run(self) -> None:
        if self.binding is not None:
            self.session.run_with_iobinding(self.binding)
            self.binding.synchronize_outputs()
        elif self.values is not None:
            self.results = self.session.run_with_ort_values(None, self.values)
        else:
            self.results = self.session.run(None, self.arrays)

    def save_outputs(self) -> list[dict[str, Any]]:
        results = self.results if self.binding is None else self.binding.copy_outputs_to_cpu()
        saved: list[dict[str, Any]] = []
        for node, result in zip(self.session.get_outputs(), results):
            if node.type in RAW_TYPES:
                saved.append(self.save_raw(len(saved), node, result))
                continue
            value = result.numpy() if isinstance(result, ort.OrtValue) else result
            for name, array in flatten(node.name, value):
                saved.append(save_array(len(saved), name, array))
        return saved

    def save_raw(self, index: int, node: Any, value: Any) -> dict[str, Any]:
        dtype, _, bits = RAW_TYPES[node.type]
        count = int(np.prod(value.shape()))
        data = ctypes.string_at(value.data_ptr(), (count * bits + 7) // 8)
        if bits == 4:
            data = bytes(nibble for byte in data for nibble in (byte & 0xF, byte >> 4))[:count]
        return save_tensor(index, node.name, dtype, value.shape(), data)

    def details(self) -> dict[str, Any]:
        details = {
            "providers": self.session.get_providers(),
            "available_providers": ort.get_available_providers(),
            "device": ort.get_device(),
            "io_binding": self.binding is not None,
        }
        if self.job["profile_runs"] and os.environ.get("ORCH_LAUNCH", "1") == "1":
            # Profiling slows a session down, so it gets its own, after the timed one has been freed.
            self.session = self.binding = None
            self.session = self.open_session(profile=True)
            self.feed()
            for _ in range(self.job["profile_runs"]):
                self.timed_run()
            os.replace(self.session.end_profiling(), os.path.join(OUT, "profile.json"))
        return details


def flatten(name: str, value: Any) -> list[tuple[str, Any]]:
    """An output may be a tensor, a sequence, a map, or an absent optional."""
    if isinstance(value, list):
        return [pair for index, item in enumerate(value) for pair in flatten(f"{name}[{index}]", item)]
    if isinstance(value, dict):
        return [(name, np.array(list(value.values())))]
    return [] if value is None else [(name, np.asarray(value))]


create = OnnxRuntime

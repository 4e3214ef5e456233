"""ncnn's Python package, on the CPU or through Vulkan. Its calls return a status, and print the reason."""

from __future__ import annotations

import os
from typing import Any

import ncnn
import numpy as np

from device_agents.engines import Engine, EngineError, failing_as, load_tensor, save_array

POWER_MODES = {"all": 0, "little": 1, "big": 2}
# These hand tensors on without computing, so they say nothing of where, or how precisely, a model runs.
PLUMBING = {"Input", "Split", "Noop", "MemoryData"}


class Ncnn(Engine):
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        self.net: Any = None
        self.other_threads = count_threads()
        if self.options["power_mode"]:
            bind_threads(self.options["power_mode"])

    def versions(self) -> dict[str, str]:
        return {"ncnn": ncnn.__version__, "numpy": np.__version__}

    def load(self) -> None:
        self.net = ncnn.Net()
        settings = self.net.opt
        settings.num_threads = self.options["threads"] or self.default_threads()
        # A build without Vulkan has no such function.
        on_gpu = self.options["gpu"] and hasattr(ncnn, "get_gpu_count") and ncnn.get_gpu_count() > 0
        if on_gpu:
            settings.use_vulkan_compute = True
        # On other CPUs these would round a few layers' weights, and leave no sign of it.
        fp16 = bool(self.options["fp16"] and (on_gpu or ncnn.cpu_support_arm_asimdhp()))
        settings.use_fp16_packed = settings.use_fp16_storage = settings.use_fp16_arithmetic = fp16
        settings.use_bf16_storage = False
        graph, weights = self.job["model_files"]
        if self.net.load_param(graph) or self.net.load_model(weights):
            fix = "See ncnn's reason in the launch's stderr.log, and check that the two files belong together."
            raise EngineError("bad-model", f"ncnn {ncnn.__version__} cannot load the model", fix)

    def default_threads(self) -> int:
        """ncnn's own choice counts the big cores, even those that the process may not use."""
        by_mode = {"all": ncnn.get_cpu_count(), "little": ncnn.get_little_cpu_count()}
        threads: int = by_mode.get(self.options["power_mode"], self.net.opt.num_threads)
        return min(threads, len(allowed_cores()) or threads)

    def feed(self) -> None:
        fix = "Check the inputs' shapes. A batch of more than 1 needs ncnn 1.0.20261020 or later on the device."
        with failing_as("crashed", "cannot feed the inputs", fix):
            self.inputs = [(tensor["name"], self.mat(tensor)) for tensor in self.job["inputs"]]
        self.outputs = [(name, ncnn.Mat()) for name in self.job["outputs"]]

    def mat(self, tensor: dict[str, Any]) -> Any:
        array = load_tensor(tensor).astype("int32" if tensor["dtype"] in ("int32", "int64") else "float32")
        axis = self.job["batch_axes"].get(tensor["name"])
        if axis is not None and array.shape[axis] > 1:
            return ncnn.Mat(array, batch_index=axis).clone()
        array = np.ascontiguousarray(array if axis is None else array.squeeze(axis))
        # The copy is aligned, and has an owner, so ncnn's in-place layers leave it as it is for the next run.
        return ncnn.Mat(array).clone()

    def run(self) -> None:
        # An extractor keeps its results, so one that was used again would compute nothing.
        extractor = self.net.create_extractor()
        for name, mat in self.inputs:
            extractor.input(name, mat)
        for name, mat in self.outputs:
            if extractor.extract(name, mat):
                raise RuntimeError(f"ncnn could not compute '{name}'")

    def save_outputs(self) -> list[dict[str, Any]]:
        return [save_array(index, name, self.array(name, mat)) for index, (name, mat) in enumerate(self.outputs)]

    def array(self, name: str, mat: Any) -> Any:
        axis = self.job["batch_axes"].get(name)
        if mat.empty():
            return np.empty(0, "float32")
        if getattr(mat, "n", 1) > 1:  # Older releases have no batches.
            return mat.numpy(batch_index=axis or 0)
        return np.array(mat) if axis is None else np.expand_dims(np.array(mat), axis)

    def details(self) -> dict[str, Any]:
        """While it loads a model, ncnn turns off the settings that the hardware lacks."""
        settings = self.net.opt
        layers = [layer for layer in self.net.layers() if layer.type not in PLUMBING]
        gpu = None
        fp16 = settings.use_fp16_storage and any(layer.support_fp16_storage for layer in layers)
        if getattr(settings, "use_vulkan_compute", False):
            device = self.net.vulkan_device().info()
            gpu = {
                "name": device.device_name(),
                "type": device.type(),
                "layers": [layer.type for layer in layers if layer.support_vulkan],
                "cpu_layers": [layer.type for layer in layers if not layer.support_vulkan],
            }
            fp16 = settings.use_fp16_storage or settings.use_fp16_packed
        return {"threads": self.threads_that_ran(), "cores": allowed_cores(), "fp16": fp16, "gpu": gpu}

    def threads_that_ran(self) -> int:
        """ncnn takes any count, even in a build without OpenMP or under `OMP_THREAD_LIMIT`. Its pool tells."""
        asked: int = self.net.opt.num_threads
        return min(asked, 1 + count_threads() - self.other_threads) if self.other_threads else asked

    def close(self) -> None:
        if self.net is not None:  # One that outlives the Vulkan driver crashes the process as it exits.
            self.net.clear()


def bind_threads(mode: str) -> None:
    if mode == "little" and not ncnn.get_little_cpu_count():
        raise EngineError("unsupported-option", "the device has no little cores", "Remove 'power_mode'.")
    if ncnn.set_cpu_powersave(POWER_MODES[mode]):
        raise EngineError("unsupported-option", f"ncnn cannot bind its threads to {mode} cores", "Remove 'power_mode'.")


def count_threads() -> int:
    """It is 0 on macOS, which does not tell."""
    return len(os.listdir("/proc/self/task")) if os.path.isdir("/proc/self/task") else 0


def allowed_cores() -> list[int]:
    """macOS does not tell."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


create = Ncnn

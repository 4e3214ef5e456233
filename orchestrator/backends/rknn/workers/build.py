"""ONNX to `.rknn` with either generation of Rockchip's toolkit, then one run in its simulator."""

from __future__ import annotations

import ctypes
import os
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from rknn.api import RKNN

from orchestrator.backends.onnx.workers.graphs import load, opset_of, with_fixed_shapes
from orchestrator.backends.rknn.workers.inputs import channels_last, for_npu, mean_and_std, unnormalised
from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request

NEWEST_OPSET = 19
LARGEST_CALIBRATION_BATCH = 100
_DOES_NO_WORK = ("InputOperator", "OutputOperator", "Reshape")


def with_toolkit_2(request: Request) -> Report:
    return _Build(request).run()


def with_toolkit_1(request: Request) -> Report:
    return _Toolkit1Build(request).run()


class _Build:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.options = request.options
        self.quantizes = bool(request.samples) and self.options["do_quantization"] is not False
        self.rknn = RKNN(verbose=True)  # The compiler lists its layers only when it is verbose.

    def run(self) -> Report:
        with tempfile.TemporaryDirectory(dir=self.request.folder) as scratch:
            os.chdir(scratch)  # The toolkit leaves several copies of the model behind.
            self.build()
            details = {"rknn_batch_size": self.options["rknn_batch_size"], "layers_by_place": self.layers_by_place()}
            if self.options["accuracy_analysis"]:
                details["layer_accuracy"] = self.analyse()
            report = {**self.request.save_outputs(self.simulate()), "details": details}
        # The file shows it only by its inputs and outputs, which stay float under some dtypes.
        return {**report, "quantized": True} if self.quantizes else report

    def build(self) -> None:
        model = with_fixed_shapes(load(self.request), self.request)
        if opset_of(model) > NEWEST_OPSET:
            problem = f"the model has opset {opset_of(model)}, and RKNN reads up to {NEWEST_OPSET}"
            raise Refusal(problem, f"Put the step {{opset: {NEWEST_OPSET}}} before this one.")
        onnx.save(model, "source.onnx")
        settings = {"dataset": self.dataset()} if self.quantizes else {}
        if self.options["rknn_batch_size"] > 1:
            settings["rknn_batch_size"] = self.options["rknn_batch_size"]
        self.call("config", **self.config())
        self.call("load_onnx", model="source.onnx")
        self.call("build", do_quantization=self.quantizes, **settings)
        self.call("export_rknn", export_path=self.request.output)

    def config(self) -> dict[str, Any]:
        config = {"target_platform": self.options["target"]}
        means, stds = zip(*(mean_and_std(one.shape, str(one.dtype), self.options) for one in self.request.inputs))
        if any(map(any, means)) or any(value != 1 for std in stds for value in std):
            config.update(mean_values=list(means), std_values=list(stds))
        for name in ("quantized_dtype", "quantized_algorithm"):
            if self.quantizes and self.options[name]:
                config[name] = self.options[name]
        return config

    def dataset(self) -> str:
        lines = [" ".join(self.files(f"{n}", map(np.load, sample))) for n, sample in enumerate(self.request.samples)]
        Path("dataset.txt").write_text("\n".join(lines) + "\n")
        return "dataset.txt"

    def files(self, label: str, arrays: Any) -> list[str]:
        """Under short names, because the dataset's lines are split at spaces."""
        names = []
        for index, array in enumerate(arrays):
            names.append(f"sample-{label}-{index}.npy")
            np.save(names[-1], self.sample(array))
        return names

    def sample(self, array: Any) -> Any:
        return unnormalised(array, self.options)

    def simulate(self) -> list[Any]:
        self.call("init_runtime")  # Without a target, this is the simulator.
        outputs = self.infer([for_npu(one.array(), self.options) for one in self.request.inputs])
        copies = self.options["rknn_batch_size"]
        return [np.array_split(output, copies)[-1] if copies > 1 else output for output in outputs]

    def infer(self, arrays: list[Any]) -> Any:
        return self.call("inference", inputs=arrays)

    def analyse(self) -> list[dict[str, Any]]:
        """Each layer's cosine against the float model: with the errors before it, and alone."""
        inputs = self.files("analysed", (one.array() for one in self.request.inputs))
        self.call("accuracy_analysis", inputs=inputs, output_dir="analysis")
        table = Path("analysis/error_analysis.txt").read_text()
        rows = re.findall(r"^\[(\w+)\] (.+?) +(-?\d\.\d+) \| \S+ +(-?\d\.\d+) \|", table, re.MULTILINE)
        return [
            {"operator": operator, "name": name, "cosine": float(entire), "own_cosine": float(single)}
            for operator, name, entire, single in rows
        ]

    def layers_by_place(self) -> dict[str, Counter[str]]:
        table = self.log().rpartition("Network Layer Information Table")[2].partition("<<<<")[0]
        places: dict[str, Counter[str]] = {}
        for operator, place in re.findall(r"\] \d+ +(\w+) +\w+ +(NPU|CPU|GPU) ", table):
            if operator not in _DOES_NO_WORK:
                places.setdefault(place, Counter())[operator] += 1
        return places

    def call(self, name: str, **arguments: Any) -> Any:
        """The toolkit raises some failures, with a traceback as their text, and only returns others."""
        try:
            result = getattr(self.rknn, name)(**arguments)
        except ValueError as error:
            problem = re.split(r"^\w*(?:Error|Exception): ", str(error), flags=re.MULTILINE)[-1].strip()
            if name == "config":
                raise Refusal(problem, "Change the step's options to suit this chip.") from None
            raise RuntimeError(f"{name} failed: {problem}") from None
        if (result is None and name == "inference") or (isinstance(result, int) and result != 0):
            errors = re.findall(r"^E (.+)", re.sub(r"\x1b\[[\d;]*m", "", self.log()), re.MULTILINE)
            raise RuntimeError(f"{name} failed" + (f": {errors[-1]}" if errors else ""))
        return result

    def log(self) -> str:
        ctypes.CDLL(None).fflush(None)  # The compiler prints through C's buffers, which Python does not flush.
        return (self.request.folder / "tool.log").read_text(errors="replace")


class _Toolkit1Build(_Build):
    def config(self) -> dict[str, Any]:
        config = {**super().config(), "target_platform": [self.options["target"]]}
        if all(one.shape and len(one.shape) == 4 and one.shape[1] == 3 for one in self.request.inputs):
            config["reorder_channel"] = "#".join(["0 1 2"] * len(self.request.inputs))
        if self.quantizes:  # Toolkit 1 uses batch_size x epochs samples, whatever the dataset holds.
            count = len(self.request.samples)
            batch = max(size for size in range(1, LARGEST_CALIBRATION_BATCH + 1) if count % size == 0)
            config.update(batch_size=batch, epochs=count // batch)
        return config

    def sample(self, array: Any) -> Any:
        return channels_last(super().sample(array))

    def infer(self, arrays: list[Any]) -> Any:
        return self.call("inference", inputs=[array.astype("float32") for array in arrays], data_type="float32")

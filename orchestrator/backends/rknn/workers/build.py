"""ONNX to `.rknn` with either generation of Rockchip's toolkit, then one run in the simulator of toolkit 2."""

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
from orchestrator.backends.rknn.workers.layers import count_by_place
from orchestrator.backends.rknn.workers.layout import as_nchw, is_nhwc
from orchestrator.backends.rknn.workers.source import take_floats, take_nchw
from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request

LARGEST_CALIBRATION_BATCH = 100
TOOLKIT_1_IR_VERSION = 6


def with_toolkit_2(request: Request) -> Report:
    return _Build(request).run()


def with_toolkit_1(request: Request) -> Report:
    return _Toolkit1Build(request).run()


class _Build:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.options = request.options
        self.quantizes = bool(request.samples) and self.options["do_quantization"] is not False
        self.shapes = [one.shape or [] for one in request.inputs]
        self.layouts = ["nhwc" if is_nhwc(shape, self.options["layout"]) else "nchw" for shape in self.shapes]
        self.shape_sets = self.options["dynamic_input"] or [self.shapes]
        self.rknn = RKNN(verbose=True)  # The compiler lists its layers only when it is verbose.

    def run(self) -> Report:
        with tempfile.TemporaryDirectory(dir=self.request.folder) as scratch:
            os.chdir(scratch)  # The toolkit leaves several copies of the model behind.
            self.build()
            details = {"rknn_batch_size": self.options["rknn_batch_size"], "layers_by_place": self.layers_by_place()}
            if self.options["accuracy_analysis"]:
                details["layer_accuracy"] = self.analyse()
            report = {**self.simulate(), "details": details, "notes": self.notes()}
        # The file shows it only by its inputs and outputs, which stay float under some dtypes.
        return {**report, "quantized": True} if self.quantizes else report

    def build(self) -> None:
        self.check_shapes()
        onnx.save(self.source(), "source.onnx")
        settings = {"dataset": self.dataset()} if self.quantizes else {}
        if self.options["rknn_batch_size"] > 1:
            settings["rknn_batch_size"] = self.options["rknn_batch_size"]
        self.call("config", **self.config())
        self.call("load_onnx", model="source.onnx")
        self.call("build", do_quantization=self.quantizes, **settings)
        self.call("export_rknn", export_path=self.request.output)

    def check_shapes(self) -> None:
        for shapes in self.shape_sets:
            if list(map(len, shapes)) != list(map(len, self.shapes)):
                problem = f"'dynamic_input' has {shapes}, and the model's inputs are like {self.shapes}"
                raise Refusal(problem, "In each entry, give a whole shape for each input.")
        if self.shapes not in self.shape_sets:
            problem = f"the inputs' shapes are {self.shapes}, which 'dynamic_input' does not list"
            raise Refusal(problem, "Add them to it, or give one of its entries under 'inputs' or with --shape.")

    def source(self) -> onnx.ModelProto:
        model = load(self.request)
        newest = self.options["newest_opset"]
        if opset_of(model) > newest:
            problem = (
                f"the model has opset {opset_of(model)}, and {self.options['target']}'s toolkit reads up to {newest}"
            )
            raise Refusal(
                problem, f"Export it with opset {newest}, or put the step {{opset: {newest}}} before this one."
            )
        if not self.options["dynamic_input"]:
            model = with_fixed_shapes(model, self.request)
        values = {value.name: value for value in model.graph.input}
        for one, layout in zip(self.request.inputs, self.layouts):
            take_floats(model.graph, values[one.name])
            if layout == "nhwc":
                take_nchw(model.graph, values[one.name])
        return model

    def notes(self) -> list[str]:
        return [
            f"input '{one.name}' was taken for NHWC, by its shape; 'layout: nchw' overrides that"
            for one, layout in zip(self.request.inputs, self.layouts)
            if layout == "nhwc" and not self.options["layout"]
        ]

    def nchw(self, shapes: list[list[int]]) -> list[list[int]]:
        return list(map(as_nchw, shapes, self.layouts))

    def config(self) -> dict[str, Any]:
        config = {"target_platform": self.options["target"], **self.options["config"]}
        if self.options["dynamic_input"]:
            config["dynamic_input"] = list(map(self.nchw, self.shape_sets))
        inputs = zip(self.nchw(self.shapes), self.request.inputs)
        means, stds = zip(*(mean_and_std(shape, str(one.dtype), self.options) for shape, one in inputs))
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
            np.save(names[-1], self.sample(array, self.layouts[index]))
        return names

    def sample(self, array: Any, layout: str) -> Any:
        return unnormalised(array, {**self.options, "layout": layout})

    def simulate(self) -> Report:
        self.call("init_runtime")  # Without a target, this is the simulator.
        outputs = self.call("inference", inputs=[for_npu(one.array(), self.options) for one in self.request.inputs])
        copies = self.options["rknn_batch_size"]
        return self.request.save_outputs(np.array_split(one, copies)[-1] if copies > 1 else one for one in outputs)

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
        """The compiler prints a table for each set of shapes, and this reads the job's."""
        tables = self.log().split("Network Layer Information Table")[1:][-len(self.shape_sets) :]
        if len(tables) < len(self.shape_sets):
            return {}
        table = tables[self.shape_sets.index(self.shapes)].partition("<<<<")[0]
        return count_by_place(re.findall(r"\] \d+ +(\w+) +\w+ +(NPU|CPU|GPU) ", table))

    def call(self, name: str, **arguments: Any) -> Any:
        """The toolkit raises some failures, with a traceback as their text, and only returns others."""
        try:
            result = getattr(self.rknn, name)(**arguments)
        except (ValueError, TypeError) as error:
            problem = re.split(r"^\w*(?:Error|Exception): ", str(error), flags=re.MULTILINE)[-1].strip()
            if name == "config":
                raise Refusal(problem, "Change the step's options, or its 'config', to suit this chip.") from None
            raise RuntimeError(f"{name} failed: {problem}") from None
        if (result is None and name == "inference") or (isinstance(result, int) and result != 0):
            errors = re.findall(r"^E (.+)", re.sub(r"\x1b\[[\d;]*m", "", self.log()), re.MULTILINE)
            raise RuntimeError(f"{name} failed" + (f": {errors[-1]}" if errors else ""))
        return result

    def log(self) -> str:
        ctypes.CDLL(None).fflush(None)  # The compiler prints through C's buffers, which Python does not flush.
        return (self.request.folder / "tool.log").read_text(errors="replace")


class _Toolkit1Build(_Build):
    def source(self) -> onnx.ModelProto:
        model = super().source()
        # Recent exporters write their own IR version, whatever the opset, and the toolkit's onnx would refuse it.
        model.ir_version = min(model.ir_version, TOOLKIT_1_IR_VERSION)
        return model

    def config(self) -> dict[str, Any]:
        config = {**super().config(), "target_platform": [self.options["target"]]}
        if all(len(shape) == 4 and shape[1] == 3 for shape in self.nchw(self.shapes)):
            config.setdefault("reorder_channel", "#".join(["0 1 2"] * len(self.shapes)))
        if self.quantizes:  # Toolkit 1 uses batch_size x epochs samples, whatever the dataset holds.
            count = len(self.request.samples)
            batch = max(size for size in range(1, LARGEST_CALIBRATION_BATCH + 1) if count % size == 0)
            config.update(batch_size=batch, epochs=count // batch)
        return config

    def sample(self, array: Any, layout: str) -> Any:
        return channels_last(super().sample(array, layout))

    def simulate(self) -> Report:
        return {"unchecked": "toolkit 1.7.5 has no simulator, so only a run on the board checks this model"}

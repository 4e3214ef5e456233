"""The steps that turn one model into another. A step is a row here, its options in `spec/steps.py`, and a worker."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from orchestrator.models import rknn_step
from orchestrator.models.inputs import Input
from orchestrator.models.model import Model
from orchestrator.models.nb_file import nb_kernels
from orchestrator.models.tools import Tool
from orchestrator.models.workers import atc
from orchestrator.spec.steps import PADDLE_NPUS, PaddleOpt, StepOptions

FILE_NAMES = {"onnx": "model.onnx", "paddle": "model.pdmodel", "nb": "model.nb"}
FILE_NAMES |= {"rknn": "model.rknn", "om": "model.om", "coreml": "model.mlpackage"}


@dataclass(frozen=True)
class Step:
    takes: str
    gives: str
    tool: Tool
    # An exact step must keep the outputs, a lossy one rounds them, and after a free one the model is a new model.
    effect: Literal["exact", "lossy", "free"] = "exact"
    needs_shapes: bool = False
    # The worker gets the inputs' data and returns `outputs`, for a format that only its own process can simulate.
    runs_its_output: bool = False
    review: Callable[[Model, StepOptions], list[str]] = lambda _built, _options: []  # notes on what was built
    other_tool: Callable[[StepOptions], Tool | None] = lambda _options: None  # where the options rule out `tool`
    adapt: Callable[[Input, StepOptions], Input] = lambda one, _options: one  # an input, as the built model takes it
    known_crashes: Mapping[str, str] = field(default_factory=dict)  # by the operator that causes one, the way round it


def _left_to_the_cpu(built: Model, options: StepOptions) -> list[str]:
    assert isinstance(options, PaddleOpt)
    npus = [target for target in str(options.target).split(",") if target in PADDLE_NPUS]
    left = Counter(kernel.operator for kernel in nb_kernels(built.path) if kernel.target != "nnadapter")
    if not npus or not left:
        return []
    share = "these operators" if "nnadapter" in built.details["targets"] else "every operator"
    return [f"{npus[0]} leaves {share} to the CPU: {', '.join(f'{name} ({n})' for name, n in left.items())}"]


_OPT_CRASHES = {
    "flatten_contiguous_range": "For some targets opt 2.13 crashes on flatten_contiguous_range, which this model has. "
    "Put the step 'paddle-to-onnx' first: the way back makes it a reshape."
}


def _on_onnx(function: str, *packages: str) -> Tool:
    return Tool(None, function, ("onnx", *packages))


STEPS = {
    "torch-to-onnx": Step("torch", "onnx", Tool("torch", "torch_onnx:export", ("torch", "onnxscript"))),
    "tensorflow-to-onnx": Step(
        "tensorflow", "onnx", Tool("tensorflow", "tensorflow_onnx:export", ("tensorflow", "tf2onnx"))
    ),
    "paddle-to-onnx": Step("paddle", "onnx", Tool("paddle", "paddle_onnx:export", ("paddle2onnx",))),
    "onnx-to-paddle": Step(
        "onnx", "paddle", Tool("paddle", "onnx_paddle:convert", ("x2paddle", "paddlepaddle")), needs_shapes=True
    ),
    "simplify": Step("onnx", "onnx", _on_onnx("onnx_edit:simplify", "onnxslim", "onnxruntime")),
    "fix-shapes": Step("onnx", "onnx", _on_onnx("onnx_edit:fix_shapes"), needs_shapes=True),
    "opset": Step("onnx", "onnx", _on_onnx("onnx_edit:change_opset")),
    "optimize": Step("onnx", "onnx", _on_onnx("onnx_run:optimize", "onnxruntime")),
    "cut": Step("onnx", "onnx", _on_onnx("onnx_edit:cut"), "free"),
    "python": Step("onnx", "onnx", _on_onnx("onnx_edit:user_step"), "free"),
    "quantize": Step("onnx", "onnx", _on_onnx("onnx_precision:quantize", "onnxruntime"), "lossy"),
    "fp16": Step("onnx", "onnx", _on_onnx("onnx_precision:to_fp16", "onnxruntime"), "lossy"),
    "atc": Step("onnx", "om", Tool(None, "atc:convert", (), atc.host_identity), "lossy", needs_shapes=True),
    "paddle-opt": Step(
        "paddle",
        "nb",
        Tool("paddlelite", "paddle_lite:optimize", ("paddlelite",)),
        review=_left_to_the_cpu,
        known_crashes=_OPT_CRASHES,
    ),
    "rknn": Step(
        "onnx",
        "rknn",
        rknn_step.TOOL,
        "lossy",
        runs_its_output=True,
        review=rknn_step.review,
        other_tool=rknn_step.other_tool,
        adapt=rknn_step.npu_input,
    ),
    "coreml": Step("torch", "coreml", Tool("coreml", "torch_coreml:convert", ("coremltools", "torch")), "lossy"),
}

"""The steps between Paddle and ONNX, and Paddle Lite's opt."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from orchestrator.backends.onnx.steps import Opset
from orchestrator.backends.paddle.formats.nb import nb_kernels
from orchestrator.models.building.steps import Step
from orchestrator.models.model import Model
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.fields import Many, Text, choose, one_of
from orchestrator.spec.steps import StepOptions, as_words

_WORKERS = "orchestrator.backends.paddle.workers"
PADDLE_NPUS = [
    "huawei_kirin_npu", "huawei_ascend_npu", "rockchip_npu", "imagination_nna", "mediatek_apu", "amlogic_npu",
    "verisilicon_timvx", "android_nnapi", "cambricon_mlu", "eeasytech_npu", "kunlunxin_xtcl", "qualcomm_qnn",
]  # fmt: skip
OPT_TARGETS = ["arm", "x86", "opencl", "x86_opencl", "metal", "xpu", "host", *PADDLE_NPUS]
PARTITION_FILE_VARIABLES = ("SUBGRAPH_PARTITION_CONFIG_FILE", "SUBGRAPH_CUSTOM_PARTITION_CONFIG_FILE")
PARTITION_TEXT_VARIABLE = "SUBGRAPH_PARTITION_CONFIG_BUFFER"


def _paddle_target(value: Any) -> str:
    return ",".join(choose(OPT_TARGETS, word) for word in as_words(value) or [""])


class PaddleToOnnx(StepOptions):
    opset: Opset = Field(13, description="The opset to export.")


class PaddleOpt(StepOptions):
    shorthand = "target"

    target: Annotated[str, BeforeValidator(_paddle_target)] | None = Field(
        None, description="opt's `valid_targets`, such as `arm` or `rockchip_npu,arm`. Default: the job's backend."
    )
    enable_fp16: bool = Field(False, description="Prefer ARM's fp16 kernels.")
    quant_type: Annotated[str, one_of("QUANT_INT8", "QUANT_INT16")] | None = Field(
        None, description="Store weights as `QUANT_INT8` or `QUANT_INT16`. They still run as floats."
    )
    cpu_operators: Many[Text] = Field(
        [], description="Operators to keep off the NPU, as lines of a [partition file](paddle-lite.md#placement)."
    )

    def for_worker(self) -> dict[str, Any]:
        """What opt would take from this machine's variables is read here, so that the build cache knows of it."""
        file = Path(os.environ.get(PARTITION_FILE_VARIABLES[0], ""))
        inherited = file.read_text(errors="replace") if file.is_file() else os.environ.get(PARTITION_TEXT_VARIABLE, "")
        return {**super().for_worker(), "cpu_operators": self.cpu_operators or inherited.split()}


def _review(built: Model, options: PaddleOpt) -> list[str]:
    notes = _left_to_the_cpu(built, options)
    if options.enable_fp16 and not any(kernel.is_arm_fp16 for kernel in nb_kernels(built.path)):
        notes.append("enable_fp16 was not applied: the model has no ARM fp16 kernel")
    return notes


def _left_to_the_cpu(built: Model, options: PaddleOpt) -> list[str]:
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

STEPS = [
    Step(
        "paddle-to-onnx",
        "paddle",
        "onnx",
        Tool("paddle", f"{_WORKERS}.framework:export", ("paddle2onnx",)),
        PaddleToOnnx,
    ),
    Step(
        "onnx-to-paddle",
        "onnx",
        "paddle",
        Tool("paddle", f"{_WORKERS}.from_onnx:convert", ("x2paddle", "paddlepaddle")),
        needs_shapes=True,
    ),
    Step(
        "paddle-opt",
        "paddle",
        "nb",
        Tool("paddlelite", f"{_WORKERS}.lite:optimize", ("paddlelite",)),
        PaddleOpt,
        known_crashes=_OPT_CRASHES,
        review=_review,
        rounding=lambda options: "fp16" if options.enable_fp16 else None,
    ),
]

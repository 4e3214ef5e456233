"""The step from ONNX to ncnn."""

from __future__ import annotations

from pydantic import Field

from orchestrator.models.building.steps import Step
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.steps import StepOptions


class Pnnx(StepOptions):
    fp16: bool = Field(False, description="Store the weights as fp16, which halves the file. pnnx's own default is on.")


STEP = Step(
    "pnnx",
    "onnx",
    "ncnn",
    Tool("ncnn", "orchestrator.backends.ncnn.workers.from_onnx:convert", ("pnnx", "ncnn")),
    Pnnx,
    needs_shapes=True,
    rounding=lambda options: "fp16" if options.fp16 else None,
)

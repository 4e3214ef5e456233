"""The step from ONNX to ncnn."""

from __future__ import annotations

from pydantic import Field

from orchestrator.plugin import Step, StepOptions, Tool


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

"""The step from ONNX or TensorFlow to `.tflite`."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field, model_validator

from orchestrator.plugin import Calibrated, Names, Problem, Step, Text, Tool, one_of


class ToTflite(Calibrated):
    shorthand = "precision"

    precision: Annotated[str, one_of("float", "fp16", "dynamic", "int8")] = Field(
        "float", description="`float`; `fp16` or `dynamic`, for 16-bit or 8-bit weights; or `int8`, with `calibration`."
    )
    signature: Text | None = Field(None, description="Of a SavedModel. Default: `serving_default`, else its only one.")
    inputs: Names = Field([], description="Of a GraphDef or checkpoint. Default: the placeholders that it needs.")
    outputs: Names = Field([], description="Of a GraphDef or checkpoint. Default: the tensors that nothing reads.")

    @model_validator(mode="after")
    def _calibrates_int8_alone(self) -> ToTflite:
        if self.precision == "int8" and not self.calibration:
            raise Problem("int8 needs 'calibration'", "Name sample data, or use 'dynamic', which needs none.")
        if self.calibration and self.precision != "int8":
            raise Problem(f"{self.precision} would ignore 'calibration'", "Set 'precision: int8', or remove it.")
        return self


STEP = Step(
    "tflite",
    "onnx",
    "tflite",
    Tool("tensorflow", "orchestrator.backends.litert.workers.convert:convert", ("tensorflow", "onnx2tf")),
    ToTflite,
    effect="lossy",
    also_takes=("tensorflow",),
    needs_shapes=True,
    rounding=lambda options: {"fp16": "fp16", "dynamic": "int8", "int8": "int8"}.get(options.precision),
)

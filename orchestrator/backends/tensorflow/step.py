"""The step from TensorFlow, TFLite or Keras to ONNX."""

from __future__ import annotations

from pydantic import Field

from orchestrator.backends.onnx.steps import Opset
from orchestrator.models.building.steps import Step
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.fields import Text
from orchestrator.spec.steps import Names, StepOptions


class TensorflowToOnnx(StepOptions):
    opset: Opset = Field(17, description="The opset to export.")
    signature: Text | None = Field(None, description="Of a SavedModel. Default: `serving_default`, else its only one.")
    inputs: Names = Field([], description="Of a GraphDef or checkpoint. Default: the placeholders that it needs.")
    outputs: Names = Field([], description="Of a GraphDef or checkpoint. Default: the tensors that nothing reads.")


_TOOL = Tool("tensorflow", "orchestrator.backends.tensorflow.workers.framework:export", ("tensorflow", "tf2onnx"))
STEP = Step("tensorflow-to-onnx", "tensorflow", "onnx", _TOOL, TensorflowToOnnx, also_takes=("tflite",))

"""ONNX: the format that most conversions pass through, its steps, and ONNX Runtime."""

from __future__ import annotations

from orchestrator.backends.onnx.builtin import mobilenet_v1
from orchestrator.backends.onnx.format import FORMAT
from orchestrator.backends.onnx.steps import STEPS
from orchestrator.registry import Backend

BACKEND = Backend(
    formats=[FORMAT],
    steps=STEPS,
    runtimes={"onnxruntime": "orchestrator.backends.onnx.runtime:OnnxRuntime"},
    builtin_models={"mobilenet_v1": mobilenet_v1},
    device_modules=["onnxruntime"],
)

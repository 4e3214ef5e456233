"""ONNX Runtime on the host's CPU."""

from __future__ import annotations

import ml_dtypes  # noqa: F401 (teaches numpy the names of bfloat16 and the like)
import onnxruntime

from .protocol import Report, Request


def run(request: Request) -> Report:
    options = onnxruntime.SessionOptions()
    # A reference is the graph as written: fused int8 kernels saturate on some CPUs.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(request.model, options, providers=["CPUExecutionProvider"])
    return request.save_outputs(session.run(None, {one.name: one.array() for one in request.inputs}))

"""ONNX Runtime on the host's CPU."""

from __future__ import annotations

import onnxruntime

from orchestrator.models.toolchains.workers.protocol import Report, Request


def run(request: Request) -> Report:
    options = onnxruntime.SessionOptions()
    # A reference is the graph as written: fused int8 kernels saturate on some CPUs.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(request.model, options, providers=["CPUExecutionProvider"])
    return request.save_outputs(session.run(None, {one.name: one.array() for one in request.inputs}))


def optimize(request: Request) -> None:
    options = onnxruntime.SessionOptions()
    level = f"ORT_ENABLE_{request.options['level'].upper()}"
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = request.output
    if len(request.files) > 1:
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "model.onnx.data")
    onnxruntime.InferenceSession(request.model, options, providers=["CPUExecutionProvider"])

"""ONNX Runtime on the host's CPU."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxruntime

from orchestrator.models.toolchains.workers.protocol import Report, Request


def run(request: Request) -> Report:
    options = onnxruntime.SessionOptions()
    # A reference is the graph as written: fused int8 kernels saturate on some CPUs.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(request.model, options, providers=["CPUExecutionProvider"])
    return request.save_outputs(_tensors(session.run(None, {one.name: one.array() for one in request.inputs})))


def _tensors(value: Any) -> Iterator[Any]:
    """Sequences, maps and absent optionals are taken apart as the device's engine does it."""
    if isinstance(value, list):
        for item in value:
            yield from _tensors(item)
    elif value is not None:
        array = np.asarray(list(value.values()) if isinstance(value, dict) else value)
        yield array.astype(str) if array.dtype.kind == "O" else array


def optimize(request: Request) -> None:
    options = onnxruntime.SessionOptions()
    level = f"ORT_ENABLE_{request.options['level'].upper()}"
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = request.output
    if len(request.files) > 1:
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "model.onnx.data")
    onnxruntime.InferenceSession(request.model, options, providers=["CPUExecutionProvider"])

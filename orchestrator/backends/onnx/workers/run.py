"""ONNX Runtime on the host's CPU."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request


def run(request: Request) -> Report:
    options = onnxruntime.SessionOptions()
    # A reference is the graph as written: fused int8 kernels saturate on some CPUs.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    unloadable = [library for library in request.options.get("libraries", []) if not _register(library, options)]
    try:
        session = onnxruntime.InferenceSession(request.model, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        if not unloadable:
            raise
        problem = f"{Path(unloadable[0]).name}, a library of custom operators, does not load on the host"
        raise Refusal(problem, "Give 'golden' files, or a 'reference' that has no custom operators.") from error
    return request.save_each(lambda: _tensors(session.run(None, {one.name: one.array() for one in request.inputs})))


def _register(library: str, options: Any) -> bool:
    """A library may have been built for the device alone. That matters only if this model needs it."""
    try:
        options.register_custom_ops_library(library)
    except Exception:  # noqa: BLE001 (ONNX Runtime's errors have no common base)
        traceback.print_exc()
        return False
    return True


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

"""ONNX and TensorFlow models to `.tflite`, with TensorFlow's converter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from orchestrator.backends.litert.workers.from_onnx import trace_onnx
from orchestrator.backends.litert.workers.traced import Traced
from orchestrator.backends.tensorflow.workers.framework import freeze
from orchestrator.plugin.worker import Refusal, Report, Request, Tensor


def convert(request: Request) -> Report:
    # Only TensorFlow's formats have a kind.
    traced = _trace_tensorflow(request) if "kind" in request.details else trace_onnx(request)
    # With no object to track, the converter skips a SavedModel, and keeps the inputs and outputs in order.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced.function])
    precision = request.options["precision"]
    if precision != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "fp16":
        converter.target_spec.supported_types = [tf.float16]
    if precision == "int8":
        converter.representative_dataset = lambda: _samples(request, traced)
    try:
        content = converter.convert()
    except Exception as error:
        if lacking := re.search(r"TF Select ops: (.*)", str(error)):
            raise Refusal(f"LiteRT has no operator for {lacking[1]}", "End the model before it.") from error
        raise
    Path(request.output).write_bytes(_with_names(content, traced))
    return {"input_axes": traced.input_axes, "output_axes": traced.output_axes}


def _trace_tensorflow(request: Request) -> Traced:
    frozen = freeze(request)
    names = [frozen.names.get(tensor, tensor) for tensor in frozen.inputs]
    whole = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(frozen.graph, name=""), [])
    inputs = [whole.graph.get_tensor_by_name(name) for name in frozen.inputs]
    pruned = whole.prune(inputs, [whole.graph.get_tensor_by_name(name) for name in frozen.outputs])
    given = _given(request, names)
    specs = [
        tf.TensorSpec(given[name].shape if name in given and given[name].shape else tensor.shape, tensor.dtype)
        for name, tensor in zip(names, inputs)
    ]
    function = tf.function(lambda *values: pruned(*values), autograph=False).get_concrete_function(*specs)
    return Traced(function, names, [frozen.names.get(tensor, tensor) for tensor in frozen.outputs])


def _given(request: Request, names: list[str]) -> dict[str, Tensor]:
    """The job's inputs in the job's order. One with no name is the model's input at that position."""
    return {one.name or name: one for one, name in zip(request.inputs, names)}


def _samples(request: Request, traced: Traced) -> Iterator[list[Any]]:
    order = list(_given(request, traced.input_names))
    for files in request.samples:
        arrays = {name: np.load(file) for name, file in zip(order, files)}
        yield [
            arrays[name].transpose(traced.input_axes.get(name)).copy() if name in traced.input_axes else arrays[name]
            for name in traced.input_names
        ]


def _with_names(content: bytes, traced: Traced) -> bytes:
    """The converter names tensors after its own nodes. They get the source's names, and a signature for apps."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    graph = model.subgraphs[0]

    def named(slots: list[int], names: list[str]) -> list[Any]:
        entries = []
        for slot, name in zip(slots, names):
            entry = schema.TensorMapT()
            entry.name = graph.tensors[slot].name = name
            entry.tensorIndex = int(slot)
            entries.append(entry)
        return entries

    signature = schema.SignatureDefT()
    signature.signatureKey = "serving_default"
    signature.outputs = named(graph.outputs, traced.output_names)
    signature.inputs = named(graph.inputs, traced.input_names)
    model.signatureDefs = [signature]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))

"""Loading and saving ONNX models, and the edits that several workers need."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import onnx

from orchestrator.models.toolchains.workers.protocol import Refusal, Request

_MAX_INLINE_BYTES = 1800 << 20  # A protobuf file cannot exceed 2 GB.


def load(request: Request, *, weights: bool = True) -> onnx.ModelProto:
    """Without `weights`, those in other files stay there until `save`, so that a model over 2 GB can be edited."""
    return onnx.load(request.model, format="protobuf", load_external_data=weights)


def with_weights(model: onnx.ModelProto, request: Request) -> onnx.ModelProto:
    onnx.load_external_data_for_model(model, str(Path(request.model).parent))
    return model


def save(model: onnx.ModelProto, request: Request, path: str | None = None) -> None:
    path = path or request.output
    with_weights(model, request)
    large = sum(map(_size, model.graph.initializer)) > _MAX_INLINE_BYTES
    onnx.save(model, path, save_as_external_data=large, location=f"{Path(path).name}.data")


def _size(tensor: onnx.TensorProto) -> int:
    return math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def opset_of(model: onnx.ModelProto) -> int:
    return next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)


def with_opset(model: onnx.ModelProto, version: int) -> onnx.ModelProto:
    try:
        converted = onnx.version_converter.convert_version(model, version)
        least = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", version)])
    except (RuntimeError, ValueError, onnx.version_converter.ConvertError) as error:
        problem = f"onnx cannot convert opset {opset_of(model)} to {version}: {str(error).split('failed: ')[-1]}"
        raise Refusal(problem, f"Export the model with opset {version} instead.") from error
    converted.ir_version = max(least, model.ir_version)
    return converted


def with_fixed_shapes(model: onnx.ModelProto, request: Request) -> onnx.ModelProto:
    shapes = {one.name: one.shape or [] for one in request.inputs}
    bound = {}
    for value in model.graph.input:
        if value.name in shapes:
            shape = value.type.tensor_type.shape
            bound.update({dim.dim_param: size for dim, size in zip(shape.dim, shapes[value.name]) if dim.dim_param})
            shape.CopyFrom(onnx.TensorShapeProto(dim=[{"dim_value": size} for size in shapes[value.name]]))
    for dim in (dim for value in model.graph.output for dim in value.type.tensor_type.shape.dim):
        if dim.dim_param in bound and dim.dim_param.isidentifier():  # "?" and the like may stand for any size.
            dim.dim_value = bound[dim.dim_param]
        elif dim.HasField("dim_value") and dim.dim_value <= 0:
            dim.Clear()
    del model.graph.value_info[:]
    return onnx.shape_inference.infer_shapes(model, data_prop=True)

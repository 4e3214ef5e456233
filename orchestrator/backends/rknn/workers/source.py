"""Edits that give a source model the inputs which the toolkit expects, and keep what it computes."""

from __future__ import annotations

import onnx
from onnx import TensorProto, helper

from orchestrator.backends.onnx.workers.graphs import graphs

# These pass their first input's type on.
_REARRANGERS = ("Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Slice", "Gather", "Split")


def take_nchw(graph: onnx.GraphProto, value: onnx.ValueInfoProto) -> None:
    """Makes an NHWC input NCHW. The compiler cancels the new Transpose against the model's own."""
    inner = f"{value.name}_orch_nhwc"
    for node in (node for one in graphs(graph) for node in one.node):
        node.input[:] = [inner if name == value.name else name for name in node.input]
    graph.node.insert(0, helper.make_node("Transpose", [value.name], [inner], perm=[0, 2, 3, 1]))
    shape = value.type.tensor_type.shape
    if shape.dim:
        shape.CopyFrom(onnx.TensorShapeProto(dim=[shape.dim[axis] for axis in (0, 3, 1, 2)]))


def take_floats(graph: onnx.GraphProto, value: onnx.ValueInfoProto) -> None:
    """The compiler aborts on a Cast from 8 bits. It needs none, because the runtime converts whatever it is fed."""
    tensor = value.type.tensor_type
    if tensor.elem_type in (TensorProto.UINT8, TensorProto.INT8) and _is_only_cast(graph, value.name):
        tensor.elem_type = TensorProto.FLOAT
        del graph.value_info[:]


def _is_only_cast(graph: onnx.GraphProto, name: str) -> bool:
    return all(
        node.op_type == "Cast"
        or (
            node.op_type in _REARRANGERS
            and node.input[0] == name
            and all(_is_only_cast(graph, output) for output in node.output)
        )
        for node in graph.node
        if name in node.input
    )

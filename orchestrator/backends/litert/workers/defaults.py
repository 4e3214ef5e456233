"""onnx2tf fails on nodes that leave out what ONNX lets them leave out."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

# These are places among an LSTM's inputs.
_BIAS, _FIRST_STATE, _FIRST_CELL = 3, 5, 6


def spell_out_defaults(graph: Any) -> None:
    """The graph must have its shapes inferred."""
    shapes = {one.name: list(one.dims) for one in graph.initializer}
    for one in (*graph.input, *graph.value_info, *graph.output):
        shapes[one.name] = [size.dim_value for size in one.type.tensor_type.shape.dim]
    for node in graph.node:
        if node.op_type in ("ConvTranspose", "LSTM") and all(map(shapes.get, node.input[:2])):
            data, kernel = (shapes[name] for name in node.input[:2])
            attributes = {one.name: one for one in node.attribute}
            if node.op_type == "LSTM":
                directions, rows, _ = kernel
                state = (directions, data[1], rows // 4)
                if "layout" not in attributes or attributes["layout"].i == 0:
                    _give_zeros(graph, node, {_BIAS: (directions, 2 * rows), _FIRST_STATE: state, _FIRST_CELL: state})
            elif "kernel_shape" not in attributes:
                node.attribute.append(helper.make_attribute("kernel_shape", kernel[2:]))


def _give_zeros(graph: Any, node: Any, shapes: dict[int, tuple[int, ...]]) -> None:
    node.input.extend([""] * (max(shapes) + 1 - len(node.input)))
    for place, shape in shapes.items():
        if not node.input[place]:
            node.input[place] = f"{''.join(node.output)}_zeros_{place}"
            graph.initializer.append(numpy_helper.from_array(np.zeros(shape, "float32"), node.input[place]))

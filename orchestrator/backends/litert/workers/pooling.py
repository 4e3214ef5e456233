"""onnx2tf pads a strided MaxPool with the lowest float, which calibration takes for a real value."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

_PADS_AS_INPUT = 11  # Before this opset, Pad takes them as an attribute.


def pad_pools_with_zeros(model: Any) -> None:
    """After a ReLU no value is below zero, so zeros give the same maxima."""
    graph = model.graph
    opset = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
    rectified = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    for index, node in reversed(list(enumerate(graph.node))):
        attributes = {one.name: one for one in node.attribute}
        if node.op_type != "MaxPool" or node.input[0] not in rectified or len(node.output) > 1:
            continue
        is_strided = "strides" in attributes and max(attributes["strides"].ints) > 1
        rounds_up = "ceil_mode" in attributes and attributes["ceil_mode"].i
        if rounds_up or not (is_strided and "pads" in attributes and any(attributes["pads"].ints)):
            continue
        pads = list(attributes["pads"].ints)
        every_axis = [0, 0, *pads[: len(pads) // 2], 0, 0, *pads[len(pads) // 2 :]]
        padded = f"{node.output[0]}_padded"
        if opset < _PADS_AS_INPUT:
            pad = helper.make_node("Pad", node.input, [padded], padded, pads=every_axis)
        else:
            graph.initializer.append(numpy_helper.from_array(np.array(every_axis, "int64"), f"{padded}_by"))
            pad = helper.make_node("Pad", [node.input[0], f"{padded}_by"], [padded], padded)
        node.attribute.remove(attributes["pads"])
        node.input[0] = padded
        graph.node.insert(index, pad)

"""Models that orch generates, so that a first run needs no download."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from orchestrator.host.cache import cached

# Output channels and stride of each depthwise-separable block (Howard et al. 2017, table 1).
_BLOCKS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]


def mobilenet_v1() -> Path:
    file = "mobilenet_v1.onnx"
    return cached("builtin", "mobilenet_v1-1", lambda folder: _write_mobilenet_v1(folder / file)) / file


def _write_mobilenet_v1(path: Path) -> None:
    """The real architecture with seeded weights: its timings are MobileNetV1's, its predictions mean nothing."""
    import numpy as np
    import onnx
    from onnx import helper

    random = np.random.RandomState(0)  # This is the one generator whose stream numpy never changes.
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def weight(values: Any, dtype: str = "float32") -> str:
        weights.append(onnx.numpy_helper.from_array(np.asarray(values, dtype), f"weight_{len(weights)}"))
        return weights[-1].name

    def node(operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        name = f"{operator.lower()}_{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [output or name], name, **attributes))
        return output or name

    def convolution(x: str, inputs: int, outputs: int, size: int, stride: int, groups: int = 1) -> str:
        shape = (outputs, inputs // groups, size, size)
        kernel = weight(random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape))
        x = node("Conv", x, kernel, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4, group=groups)
        scale, bias, mean, variance = (weight(random.normal(centre, 0.02, outputs)) for centre in (1, 0, 0, 1))
        return node("Relu", node("BatchNormalization", x, scale, bias, mean, variance))

    x = convolution("image", 3, 32, size=3, stride=2)
    channels = 32
    for outputs, stride in _BLOCKS:
        x = convolution(x, channels, channels, size=3, stride=stride, groups=channels)
        x = convolution(x, channels, outputs, size=1, stride=1)
        channels = outputs
    x = node("Reshape", node("GlobalAveragePool", x), weight([-1, channels], "int64"))
    x = node("Gemm", x, weight(random.normal(0, 0.4, (1000, channels))), weight(np.zeros(1000)), transB=1)
    node("Softmax", x, output="probabilities", axis=1)

    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])
    probabilities = helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, [1, 1000])
    graph = helper.make_graph(nodes, "mobilenet_v1", [image], [probabilities], weights)
    # Old enough for every runtime and converter; onnx's defaults are too new for most.
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7, producer_name="orch"), path
    )

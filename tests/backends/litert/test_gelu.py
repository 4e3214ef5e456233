"""GELU as exporters write it out."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from orchestrator.backends.litert.workers.gelu import fuse_gelu
from tests.support import save_onnx

CONSTANTS = {"root": 2**0.5, "inverse": 0.5**0.5, "one": 1, "half": 0.5}
BRACKET = "Erf scaled erf, Add erf one sum"


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        (f"Div x root scaled, {BRACKET}, Mul x sum p, Mul p half y", "Gelu"),
        (f"Div x root scaled, {BRACKET}, Mul half sum p, Mul x p y", "Gelu"),
        (f"Mul inverse x scaled, {BRACKET}, Mul x half p, Mul p sum y", "Gelu"),
        (f"Div x root scaled, {BRACKET}, Mul x sum p, Mul p half q, Add q erf y", "Div Erf Gelu Add"),
        (f"Div root x scaled, {BRACKET}, Mul x sum p, Mul p half y", "Div Erf Add Mul Mul"),
        (f"Div x root scaled, {BRACKET}, Mul scaled sum p, Mul p half y", "Div Erf Add Mul Mul"),
        (f"Div x root scaled, {BRACKET}, Mul x sum p, Mul p one y", "Div Erf Add Mul Mul"),
    ],
)
def test_a_gelu_is_fused_and_its_lookalikes_are_not(tmp_path, steps, left):
    nodes = [make_node(words[0], words[1:-1], words[-1:]) for words in map(str.split, steps.split(","))]
    weights = {name: np.float32(value) for name, value in CONSTANTS.items()}
    graph = onnx.load(
        save_onnx(tmp_path / "m.onnx", nodes, {"x": ("FLOAT", [4])}, {"y": ("FLOAT", [4])}, weights)
    ).graph
    fuse_gelu(graph)
    assert [node.op_type for node in graph.node] == left.split()
    assert all(node.input == ["x"] for node in graph.node if node.op_type == "Gelu")

import numpy as np
import pytest
from onnx import helper

from orchestrator.backends.onnx.controls import controls
from orchestrator.backends.onnx.operators import Graph, Node
from orchestrator.models.data.controls import control_warnings
from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model
from tests.support import save_onnx


def graph(*lines, inner=()):
    """Each line is an output, its operator and its inputs."""
    nodes = [Node(words[1], words[2:], words[:1], list(inner)) for words in map(str.split, lines)]
    return Graph(nodes, nodes[-1].outputs)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (graph("c Equal n k", "y If c"), {"n"}),
        (graph("m Cast n", "s Concat k m", "y Reshape x s"), {"n"}),
        (graph("y If k", inner=[graph("z Tile x n")]), {"n"}),
        (graph("e Gather table n", "s Shape e", "y Reshape x s"), set()),
        (graph("f Conv x w", "y NonZero f"), set()),
    ],
)
def test_only_values_that_reach_a_shape_or_a_branch_count(model, expected):
    assert controls(model, ["x", "n"]) == expected


def test_a_few_whole_numbers_are_suspect_where_the_graph_is_not_followed(tmp_path):
    inputs = [Input("ids", "int64", (1, 128)), Input("rate", "int64", ()), Input("k", "int32", (1,), range=(5, 5))]
    (warning,) = control_warnings([Model("other", tmp_path, {})], inputs)
    assert warning.startswith("input 'rate' may decide")


@pytest.mark.slow
def test_a_made_up_length_is_warned_of_until_it_has_a_value(project):
    nodes = [helper.make_node("Slice", ["audio", "zero", "length", "one"], ["y"])]
    inputs = {"audio": ("FLOAT", [1, 100]), "length": ("INT64", [1])}
    weights = {"zero": np.array([0]), "one": np.array([1])}
    model = save_onnx(project.folder / "m.onnx", nodes, inputs, {"y": ("FLOAT", [1, "n"])}, weights)
    variants = {"random": {}, "set": {"inputs": [{"name": "length", "value": 60}]}}
    random, given = project.run({"job": {"model": model, "launches": 1, "matrix": {"variant": variants}}})
    assert ["input 'length' decides shapes" in " ".join(one.warnings) for one in (random, given)] == [True, False]
    assert given.outputs[0].shape == [1, 60]

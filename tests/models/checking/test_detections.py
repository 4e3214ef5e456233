import numpy as np
import pytest
from onnx import helper

from orchestrator.models.checking.agreement import TOLERANCES
from orchestrator.models.checking.detections import compare_with_detections
from orchestrator.models.reading.opening import open_model
from tests.support import save_onnx

BOXES = np.random.default_rng(0).uniform(0, 640, (1, 40, 4))
INDICES = np.arange(40)
SHUFFLED = np.random.default_rng(1).permutation(40)


def difference(boxes, indices, precision="fp16"):
    expected, actual = [BOXES, INDICES, np.array([40])], [boxes, indices, np.array([len(indices)])]
    tolerance = TOLERANCES[precision]
    return compare_with_detections(expected, actual, {0: 1, 1: 0, 2: 0}, tolerance).difference(tolerance)


@pytest.mark.parametrize("kept", [SHUFFLED, SHUFFLED[:-1]])
@pytest.mark.parametrize("precision", ["float", "fp16"])
def test_another_order_or_one_fewer_agrees(kept, precision):
    assert difference(BOXES[:, kept] + 0.1, kept, precision) is None


@pytest.mark.parametrize(
    ("boxes", "indices"),
    [
        (BOXES[:, SHUFFLED] + 30, SHUFFLED),
        (BOXES[:, SHUFFLED] + 30 * (SHUFFLED == 7)[:, None], SHUFFLED),
        (BOXES[:, SHUFFLED], INDICES),
        (BOXES[..., [1, 0, 3, 2]], INDICES),
        (BOXES[:, :30], INDICES[:30]),
        (BOXES[:, :0], INDICES[:0]),
        (BOXES[:, [0] * 40], INDICES * 0),
    ],
    ids=["all moved", "one moved", "other labels", "x for y", "many lost", "none found", "one repeated"],
)
def test_other_detections_differ(boxes, indices):
    assert "detections" in difference(boxes, indices)


def test_detections_do_not_pair_across_a_batch():
    boxes = BOXES.reshape(2, 20, 4)
    assert compare_with_detections([boxes], [boxes[:, ::-1]], {0: 1}, TOLERANCES["float"]).paired == 1
    assert compare_with_detections([boxes], [boxes[::-1]], {0: 1}, TOLERANCES["float"]).problem


def test_only_what_still_lists_the_selection_is_a_set(tmp_path):
    nodes = [
        helper.make_node("TopK", ["x", "k"], ["best", "where"]),
        helper.make_node("Sigmoid", ["best"], ["scores"]),
        helper.make_node("MatMul", ["best", "w"], ["logits"]),
        helper.make_node("Relu", ["x"], ["features"]),
    ]
    outputs = dict.fromkeys(("features", "scores", "logits"), ("FLOAT", None))
    weights = {"k": [2], "w": np.ones((2, 3), "float32")}
    path = save_onnx(tmp_path / "m.onnx", nodes, {"x": ("FLOAT", [1, 8])}, outputs, weights)
    assert open_model(path).selections == (1,)

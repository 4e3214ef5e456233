"""A strided, padded MaxPool, as at the start of every ResNet."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.helper import make_node

from orchestrator.backends.litert.workers.pooling import pad_pools_with_zeros
from tests.support import save_onnx

IMAGES = np.random.RandomState(0).normal(size=(4, 3, 8, 8)).astype("float32")


def stem(path, activation="Relu", opset=13):
    nodes = [
        make_node("Conv", ["x", "w"], ["a"], kernel_shape=[1, 1]),
        make_node(activation, ["a"], ["b"]),
        make_node("MaxPool", ["b"], ["c"], kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
        make_node("Conv", ["c", "w"], ["y"], kernel_shape=[1, 1]),
    ]
    weights = {"w": np.random.RandomState(0).normal(size=(3, 3, 1, 1)).astype("float32")}
    return save_onnx(path, nodes, {"x": ("FLOAT", [1, 3, 8, 8])}, {"y": ("FLOAT", [1, 3, 4, 4])}, weights, opset)


@pytest.mark.parametrize(("activation", "opset", "pads"), [("Relu", 13, 1), ("Relu", 10, 1), ("Tanh", 13, 0)])
def test_zeros_pad_only_what_cannot_be_negative(tmp_path, activation, opset, pads):
    def output():
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": IMAGES[:1]})[0]

    model = onnx.load(stem(tmp_path / "m.onnx", activation, opset))
    before = output()
    pad_pools_with_zeros(model)
    assert [node.op_type for node in model.graph.node].count("Pad") == pads
    np.testing.assert_allclose(output(), before, atol=1e-5)


@pytest.mark.toolchain
def test_it_runs_in_int8(project, toolchain):
    toolchain("tensorflow")
    toolchain("litert")
    np.save(project.folder / "samples.npy", IMAGES)
    prepare = [{"tflite": {"precision": "int8", "calibration": "samples.npy"}}]
    result = project.ok({"model": stem(project.folder / "m.onnx"), "runtime": "litert", "prepare": prepare})
    assert result.verdict.accuracy == "match"

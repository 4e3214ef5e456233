"""The real pnnx."""

import json

import numpy as np
import pytest
from onnx.helper import make_node

from orchestrator.errors import JobError
from tests.backends.ncnn.support import QUICK
from tests.models.samples import TORCH_CNN, build
from tests.support import output_of, save_onnx

pytestmark = pytest.mark.toolchain


@pytest.fixture(autouse=True)
def _installed(toolchain):
    toolchain("ncnn")


def converted(project, model, **keys):
    result = project.ok({"model": model, "runtime": "ncnn", **QUICK, **keys})
    assert (result.verdict.accuracy, result.build[-1].step) == ("match", "pnnx")
    return result


def convolution(path, batch=1, **save_options):
    ends = {"x": ("FLOAT", [batch, 3, 5, 7])}, {"y": ("FLOAT", [batch, 4, 5, 7])}
    kernel = np.random.RandomState(0).rand(4, 3, 1, 1).astype("float32")
    return save_onnx(path, [make_node("Conv", ["x", "w"], ["y"])], *ends, {"w": kernel}, **save_options)


def test_inputs_and_outputs_keep_their_order_whatever_their_names(project):
    nodes = [
        make_node("Gather", ["table", "in1"], ["rows"]),
        make_node("Relu", ["in0"], ["first"]),
        make_node("Sigmoid", ["rows"], ["second"]),
    ]
    inputs = {"in1": ("INT64", [1, 5]), "in0": ("FLOAT", [2, 3])}
    outputs = {"second": ("FLOAT", [1, 5, 4]), "first": ("FLOAT", [2, 3])}
    table = np.arange(-20, 20, dtype="float32").reshape(10, 4) / 10
    model = save_onnx(project.folder / "a b=c.onnx", nodes, inputs, outputs, {"table": table})
    result = converted(project, model, inputs=[{"name": "in1", "range": [0, 9]}])
    assert [one.shape for one in result.outputs] == [[1, 5, 4], [2, 3]]


def test_a_dynamic_batch_and_external_weights_are_followed(project):
    model = convolution(project.folder / "net.onnx", "n", save_as_external_data=True, size_threshold=0)
    assert output_of(converted(project, model, inputs=[{"shape": [2, 3, 5, 7]}])).shape == (2, 4, 5, 7)


def test_a_written_pair_runs_alone_and_its_fp16_weights_set_the_limits(project):
    convolution(project.folder / "net.onnx")
    done = project.orch("model", "convert", "net.onnx", "--step", "pnnx: {fp16: true}", "--output", "half.param")
    assert done.returncode == 0, done.stderr
    summary = json.loads(project.orch("model", "inspect", "half.bin", "--json").stdout)
    assert (summary["declared_shapes"], summary["precision"]) == ({"in0": [3, 5, 7]}, "fp16")
    result = project.ok({"model": "half.param", "check": {"reference": "net.onnx"}, **QUICK})
    assert (result.verdict.accuracy, result.evidence.accuracy.precision) == ("match", "fp16")
    assert result.details["precision"] == "fp32"


def test_an_operator_that_pnnx_leaves_unconverted_fails_the_build(project):
    ends = {"x": ("FLOAT", [1, 3, 3])}, {"y": ("FLOAT", [1])}
    model = save_onnx(project.folder / "net.onnx", [make_node("Det", ["x"], ["y"])], *ends)
    error = project.result({"model": model, "runtime": "ncnn", "check": False}).error
    assert (error.code, error.message) == ("build-failed", "pnnx failed: ncnn has no layer for Det")


def test_a_pair_that_would_not_load_is_blamed_on_pnnx(tmp_path):
    """pnnx does not convert an LSTM that has no bias, and ncnn has a layer of that name."""
    ends = {"x": ("FLOAT", [5, 1, 2])}, {"y": ("FLOAT", [5, 1, 1, 2])}
    lstm = make_node("LSTM", ["x", "w", "w"], ["y"], hidden_size=2)
    with pytest.raises(JobError, match="pnnx failed: it left LSTM in a form that ncnn cannot load"):
        build(save_onnx(tmp_path / "net.onnx", [lstm], *ends, {"w": np.ones((1, 8, 2), "float32")}), to="ncnn")


def test_a_quantized_model_is_pointed_to_ncnns_own_quantizer(tmp_path):
    nodes = [make_node("QuantizeLinear", ["x", "step"], ["q"]), make_node("DequantizeLinear", ["q", "step"], ["y"])]
    ends = {"x": ("FLOAT", [1, 4])}, {"y": ("FLOAT", [1, 4])}
    with pytest.raises(JobError) as failure:
        build(save_onnx(tmp_path / "net.onnx", nodes, *ends, {"step": np.float32(0.1)}), to="ncnn")
    assert "ncnn2int8" in failure.value.fix


def test_a_pytorch_model_runs_as_pytorch_does(project, toolchain):
    toolchain("torch")
    project.write("net.py", TORCH_CNN)
    result = converted(project, "net.py:cnn", inputs=[{"shape": [1, 3, 16, 16]}])
    assert result.evidence.accuracy.reference == "net.py on the host's CPU"

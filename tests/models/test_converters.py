"""Each vendor's converter, for real."""

import subprocess
import zipfile

import numpy as np
import pytest
from onnx.helper import make_node

from orchestrator.errors import JobError
from orchestrator.models.formats import open_model
from tests.models.samples import PADDLE, TORCH_CNN, build, cnn, model_json, run_onnx
from tests.support import save_onnx

pytestmark = pytest.mark.toolchain

SAVE_TORCH = """
model, image = cnn(), torch.rand(1, 3, 16, 16)
torch.export.save(torch.export.export(model, (image,)), "cnn.pt2")
torch.jit.trace(model, image).save("traced.pt")
torch.save(model, "whole.pth")
torch.save(model.state_dict(), "weights.pth")
torch.save(model.state_dict(), "old.pth", _use_new_zipfile_serialization=False)
import numpy
numpy.save("image.npy", image.numpy())
numpy.save("scores.npy", model(image).detach().numpy())
"""

TWO_INPUTS = """
import torch

class Lookup(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(5, 4)

    def forward(self, ids, offset):
        return self.table(ids) + offset, offset * 2

def make():
    return Lookup(), (torch.ones(1, 3, dtype=torch.int64), torch.ones(4))
"""

SAVE_TENSORFLOW = """
import keras, numpy, tensorflow as tf

layers = keras.layers
model = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(4, 3), layers.Flatten(), layers.Dense(10)])
image = numpy.random.rand(1, 8, 8, 3).astype("float32")
numpy.save("image.npy", image)
numpy.save("scores.npy", model(image))
model.save("net.keras")
model.save("net.h5")
model.export("saved")
open("net.tflite", "wb").write(tf.lite.TFLiteConverter.from_saved_model("saved").convert())

v1, (kernel, bias, matrix, offset) = tf.compat.v1, model.get_weights()
with tf.Graph().as_default() as graph, v1.Session() as session:
    x = tf.nn.conv2d(v1.placeholder(tf.float32, (1, 8, 8, 3), "image"), v1.Variable(kernel), 1, "VALID") + bias
    tf.add(tf.reshape(x, (1, -1), "flat") @ matrix, offset, "scores")
    session.run(v1.global_variables_initializer())
    v1.train.Saver().save(session, "checkpoint/net")
    frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["scores"])
    open("frozen.pb", "wb").write(frozen.SerializeToString())
"""


def saved_by(python, script, folder):
    done = subprocess.run([python, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def torch_files(toolchain, tmp_path_factory):
    return saved_by(toolchain("torch"), TORCH_CNN + SAVE_TORCH, tmp_path_factory.mktemp("torch"))


@pytest.fixture(scope="module")
def tensorflow_files(toolchain, tmp_path_factory):
    return saved_by(toolchain("tensorflow"), SAVE_TENSORFLOW, tmp_path_factory.mktemp("tensorflow"))


def assert_gives_the_saved_scores(built, folder):
    (scores,) = run_onnx(built.result.model.path, np.load(folder / "image.npy"))
    np.testing.assert_allclose(scores, np.load(folder / "scores.npy"), atol=1e-4)
    assert built.steps[0].max_error < 1e-4, built.steps


@pytest.mark.parametrize(
    ("file", "options", "inputs"),
    [
        ("cnn.pt2", {}, []),
        ("traced.pt", {"opset": 13}, [{"shape": [1, 3, 16, 16]}]),
        ("whole.pth", {"allow_pickle": True}, [{"data": "image.npy"}]),
    ],
)
def test_a_saved_pytorch_model_becomes_onnx(torch_files, file, options, inputs):
    built = build(torch_files / file, {"torch-to-onnx": options}, inputs=inputs)
    assert_gives_the_saved_scores(built, torch_files)
    assert built.result.model.details["opsets"]["ai.onnx"] == options.get("opset", 18)


def test_a_function_is_exported_with_its_names_and_dynamic_axes(toolchain, project):
    toolchain("torch")
    options = {"input_names": "words,shift", "output_names": "sum,twice", "dynamic_axes": {"words": [0, 1]}}
    built = build(project.write("net.py", TWO_INPUTS).with_name("net.py:make"), {"torch-to-onnx": options},
                  inputs=[{"shape": [2, 7]}])  # fmt: skip
    model = built.result.model
    assert [(one.name, one.dtype, one.shape) for one in model.inputs] == [
        ("words", "int64", ("batch", "words_1")),
        ("shift", "float32", (4,)),
    ]
    assert [one.name for one in model.outputs] == ["sum", "twice"]
    assert built.steps[0].max_error == 0


@pytest.mark.parametrize(
    ("file", "said"), [("weights.pth", "state dict"), ("old.pth", "state dict"), ("whole.pth", "allow_pickle")]
)
def test_what_torch_save_writes_is_refused(torch_files, project, file, said):
    done = project.orch("model", "convert", torch_files / file, "--shape", "1,3,16,16", "--output", "out.onnx")
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_a_pickle_inside_an_exported_program_does_not_run(torch_files, project):
    marker = project.folder / "ran"
    with zipfile.ZipFile(torch_files / "cnn.pt2") as good, zipfile.ZipFile(project.folder / "bad.pt2", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, f"cos\nmkdir\n(V{marker}\ntR." if "sample_inputs" in name else good.read(name))
    done = project.orch("model", "convert", "bad.pt2", "--output", "out.onnx")
    assert (done.returncode, marker.exists()) == (2, False), done.stderr
    assert "would unpickle os.mkdir" in done.stderr


@pytest.mark.parametrize("file", ["saved", "net.keras", "net.h5", "net.tflite", "frozen.pb", "checkpoint"])
def test_a_tensorflow_model_becomes_onnx(tensorflow_files, file):
    assert_gives_the_saved_scores(build(tensorflow_files / file), tensorflow_files)


def test_a_graphdef_ends_at_the_named_tensor(tensorflow_files):
    built = build(tensorflow_files / "frozen.pb", {"tensorflow-to-onnx": {"outputs": "flat"}})
    assert [one.shape for one in built.result.model.outputs] == [(1, 144)]
    assert built.steps[0].max_error < 1e-4


@pytest.mark.parametrize("name", ["tiny", "tiny_dir", "ints"])
def test_a_paddle_model_becomes_onnx(toolchain, name):
    toolchain("paddle")
    built = build(PADDLE / "models" / name)
    assert built.result.model.format == "onnx"
    assert built.steps[0].max_error < 1e-5


def test_inputs_follow_the_names_that_x2paddle_gives_them(toolchain, tmp_path):
    toolchain("paddle")
    vector = ("FLOAT", (1, 4))
    nodes = [make_node("Relu", ["a.b"], ["r"]), make_node("Sub", ["r", "a:b"], ["y"])]
    path = save_onnx(tmp_path / "m.onnx", nodes, {"unused": vector, "a:b": vector, "a.b": vector}, {"y": vector})
    built = build(path, to="paddle", inputs=[{"name": "a.b", "range": [5, 6]}])
    assert {one.name: one.range for one in built.result.inputs} == {"x2paddle_a_b": None, "x2paddle_a_b_2": (5, 6)}
    assert built.steps[0].max_error == 0


def test_operators_newer_than_x2paddle_are_restated(toolchain, tmp_path):
    toolchain("paddle")
    nodes = [make_node("HardSwish", ["x"], ["h"]), make_node("ReduceMean", ["h", "axes"], ["y"])]
    path = save_onnx(tmp_path / "m.onnx", nodes, {"x": ("FLOAT", (5, 4))}, {"y": ("FLOAT", (5, 1))}, {"axes": [1]}, 18)
    assert build(path, to="paddle", inputs=[{"range": [-5, 5]}]).steps[0].max_error < 1e-5


def test_x2paddle_names_the_operator_that_it_lacks(toolchain, tmp_path):
    toolchain("paddle")
    ends = {"x": ("FLOAT", (2, 2))}, {"y": ("FLOAT", ())}
    with pytest.raises(JobError, match="X2Paddle cannot convert Det"):
        build(save_onnx(tmp_path / "m.onnx", [make_node("Det", ["x"], ["y"])], *ends), to="paddle")


def test_an_onnx_model_reaches_an_npu(toolchain, project):
    toolchain("paddle"), toolchain("paddlelite")
    cnn(project.folder / "m.onnx", shape=("n", 3, 8, 8))
    report = model_json(project, "convert", "m.onnx", "--to", "nb", "--target", "huawei_kirin_npu,arm", "-o", "m.nb")
    assert [step["step"] for step in report["steps"]] == ["onnx-to-paddle", "paddle-opt"]
    assert "nnadapter" in open_model(project.folder / "m.nb").details["targets"]


@pytest.mark.parametrize("name", ["tiny", "tiny_dir"])
def test_opt_keeps_the_outputs_on_x86(toolchain, name):
    toolchain("paddlelite")
    built = build(PADDLE / "models" / name, {"paddle-opt": "x86"}, to="nb")
    assert built.steps[0].max_error < 1e-5
    assert built.steps[0].versions == {"paddlelite": "2.13rc0"}


def test_opt_says_what_an_npu_leaves_to_the_cpu(toolchain):
    toolchain("paddlelite")
    (step,) = build(PADDLE / "models/tiny", {"paddle-opt": "rockchip_npu,arm"}, to="nb").steps
    assert step.notes[0] == "rockchip_npu leaves these operators to the CPU: matmul_v2 (1)"


def test_opt_refuses_an_operator_that_no_target_has(toolchain, project):
    toolchain("paddlelite")
    done = project.orch("model", "convert", PADDLE / "models/unsupported", "--target", "arm", "--output", "m.nb")
    assert (done.returncode, "cannot run lgamma on arm" in done.stderr) == (2, True), done.stderr


def test_inspect_lists_what_a_target_cannot_run(toolchain, project):
    toolchain("paddlelite")
    support = model_json(project, "inspect", PADDLE / "models/unsupported", "--target", "rockchip_npu")["support"]
    assert support["unsupported"] == ["lgamma"]
    support = model_json(project, "inspect", PADDLE / "models/conv_argmax", "--target", "rockchip_npu,arm")["support"]
    assert (support["unsupported"], support["on_cpu"]) == ([], ["arg_max", "cast"])

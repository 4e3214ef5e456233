"""Paddle2ONNX, X2Paddle and opt, for real."""

import pytest
from onnx.helper import make_node

from orchestrator.errors import JobError
from orchestrator.models.reading.opening import open_model
from tests.models.samples import PADDLE, build, cnn, model_json
from tests.support import save_onnx

pytestmark = pytest.mark.toolchain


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


@pytest.mark.parametrize("target", ["arm", "x86"])
def test_opt_says_when_fp16_was_not_applied(toolchain, target):
    toolchain("paddlelite")
    (step,) = build(PADDLE / "models/tiny", {"paddle-opt": {"target": target, "enable_fp16": True}}, to="nb").steps
    assert any("enable_fp16 was not applied" in note for note in step.notes) == (target == "x86")

"""Each engine gets the samples as it gets the job's own inputs, and its answers are turned back.

The same jobs are timed for a `duration`, which spares each engine a second test.
"""

import sys
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

from orchestrator.models.reading.opening import open_model
from tests.backends.ascend.conftest import atlas, libascendcl  # noqa: F401 (fixtures)
from tests.backends.litert.support import quantized_doubling
from tests.backends.paddle.support import MODELS
from tests.backends.rknn.support import GAINS, SHAPE, STAND_INS, as_board, rknn_bytes, source_model
from tests.models.evaluating.support import accuracy, save_classifier, save_npz
from tests.plugin.conftest import plug_in  # noqa: F401 (a fixture)
from tests.plugin.support import RUNTIME
from tests.support import doubling_model, save_onnx

BRIEF = {"duration": 0.1, "warmup": 0}
CLOSE = "import numpy as np\ndef close(outputs, label): return np.allclose(outputs[0][0], label, atol={})\n"


def expecting(project, samples, answers, within=1e-4):
    """A sample scores only if the model gives its very answer."""
    np.savez(project.folder / "val.npz", samples=samples, labels=answers)
    project.write("metric.py", CLOSE.format(within))
    return {"evaluate": {"data": "val.npz", "metric": "metric.py:close"}, **BRIEF}


def passed(project, job, *devices, **inventory):
    result = project.ok(job, *devices, **inventory)
    assert result.sustained.windows[-1].end_s >= BRIEF["duration"]
    return result


def test_a_ready_rknn_file_gets_pixels_and_has_no_reference(project, openssh):
    project.write("net.rknn", rknn_bytes(method="layer"))
    pixels = np.random.RandomState(0).randint(0, 256, (6, 4, 2, 3)).astype("float32")
    job = {"model": "net.rknn", **expecting(project, pixels, pixels.transpose(0, 3, 1, 2) * GAINS)}
    job["options"] = {"context_per_core": True}
    result = passed(project, job, {"board": as_board(openssh, "rk3588", SOURCE=str(source_model(project.folder)))})
    assert (result.evaluation.value, result.evaluation.reference_value) == (1, None)
    assert result.details["input_types"] == ["uint8"]


def test_a_built_rknn_model_gets_samples_without_their_normalisation(project, openssh):
    model = source_model(project.folder)
    python = f'#!/bin/sh\nPYTHONPATH={STAND_INS / "toolkit1"} exec {sys.executable} "$@"\n'
    images = np.random.RandomState(0).rand(5, *SHAPE[1:])
    step = {"mean": [10, 20, 30], "std": [50, 60, 70], "rknn_batch_size": 2}
    job = {"model": model, "prepare": [{"rknn": step}], **expecting(project, images, images * GAINS)}
    board = {"board": as_board(openssh, "rk3399pro", SOURCE=str(model), TOOLKIT="1")}
    assert (
        passed(project, job, board, toolchains={"rknn1": project.write("python", python, 0o755)}).evaluation.value == 1
    )


@pytest.mark.slow
def test_a_plug_ins_engine_evaluates_unless_it_changes_inputs_unseen(project, plug_in):  # noqa: F811
    plug_in("acme")
    swap = "job = replace(job, inputs=[replace(job.inputs[0], data=job.spec.files[0])])\n        bundle ="
    plug_in("swaps", runtime="from dataclasses import replace" + RUNTIME.format(name="swaps").replace("bundle =", swap))
    values = np.random.RandomState(0).rand(5, 4)
    job = {"model": doubling_model(project.folder / "m.onnx"), "files": [project.write("x.txt", "1 2 3 4")]}
    job |= {"matrix": {"runtime": ["acme", "swaps"]}, **expecting(project, values, 2 * values)}
    plain, swaps = project.run({"job": job})
    assert (plain.error, plain.evaluation.value) == (None, 1)
    assert (swaps.error.code, swaps.bytes_pushed) == ("unsupported-option", 0)


def test_ascend_reuses_its_buffers(project, atlas):  # noqa: F811
    values = np.random.RandomState(0).rand(5, 4)
    job = {"model": doubling_model(project.folder / "m.onnx"), "runtime": "ascend"}
    result = passed(project, job | expecting(project, values, 2 * values), atlas.devices)
    assert (result.evaluation.value, result.evaluation.reference_value) == (1, 1)
    assert Path(result.artifacts, "evaluation/launch-1/stderr.log").read_text().endswith("leaked: 0\n")


@pytest.mark.toolchain
def test_ncnn_scores_the_digits(project, toolchain):
    toolchain("ncnn")
    job = {"model": save_classifier(project.folder / "m.onnx"), "evaluate": save_npz(project.folder / "val.npz")}
    assert passed(project, job | {"runtime": "ncnn", **BRIEF}).evaluation.value == pytest.approx(accuracy())


@pytest.mark.toolchain
def test_litert_quantizes_samples_and_dequantizes_answers(project, toolchain):
    toolchain("litert")
    values = np.random.RandomState(0).rand(5, 4)
    job = {"model": quantized_doubling(project.folder / "m.tflite"), "runtime": "litert"}
    result = passed(project, job | {"options": {"dequantize": True}} | expecting(project, values, 2 * values, 0.04))
    assert (result.evaluation.value, result.evaluation.reference_value) == (1, 1)


@pytest.mark.toolchain
def test_a_change_of_layout_is_followed_both_ways(project, toolchain):
    toolchain("litert"), toolchain("tensorflow")
    random = np.random.RandomState(0)
    kernel, images = random.rand(4, 4, 1, 1).astype("float32"), random.rand(5, 4, 4, 4)
    ends = {"x": ("FLOAT", [1, 4, 4, 4])}, {"y": ("FLOAT", [1, 4, 4, 4])}
    model = save_onnx(project.folder / "m.onnx", [make_node("Conv", ["x", "w"], ["y"])], *ends, {"w": kernel})
    job = expecting(project, images, np.einsum("oc,nchw->nohw", kernel[..., 0, 0], images))
    assert passed(project, job | {"model": model, "runtime": "litert"}).evaluation.value == 1


@pytest.mark.toolchain
def test_the_paddle_lite_wheel_agrees_with_the_reference(project, toolchain):
    toolchain("paddlelite")
    shape = open_model(MODELS / "tiny").inputs[0].shape[1:]
    np.savez(project.folder / "val.npz", x=np.random.RandomState(0).normal(0, 20, (30, *shape)))
    result = passed(
        project, {"model": MODELS / "tiny", "evaluate": {"data": "val.npz", "metric": "agreement"}, **BRIEF}
    )
    assert (result.evaluation.value, result.evaluation.samples) == (1, 30)


@pytest.mark.toolchain
def test_a_pytorch_function_is_the_reference_of_its_export(project, toolchain):
    toolchain("torch")
    project.write("net.py", "import torch\ndef relu(): return torch.nn.ReLU()\n")
    values = np.random.RandomState(0).randn(5, 4)
    job = {"model": "net.py:relu", "inputs": [{"shape": [1, 4]}], **expecting(project, values, values.clip(0))}
    score = passed(project, job).evaluation
    assert (score.value, score.reference_value) == (1, 1)

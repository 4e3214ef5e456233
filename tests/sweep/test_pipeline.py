"""Jobs whose model is built before it runs."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.models.samples import PADDLE, TORCH_CNN, cnn, images
from tests.support import output_of


@pytest.mark.slow
def test_a_dry_run_shows_the_conversions_and_installs_nothing(project):
    project.write("net.py", "def make(): pass")
    project.describe({"npu": {"model": "net.py:make", "prepare": ["simplify", {"paddle-opt": "rockchip_npu,arm"}]}})
    done = project.orch("run", "--dry-run")
    assert "torch-to-onnx -> simplify -> onnx-to-paddle -> paddle-opt (target=rockchip_npu,arm)" in done.stdout
    assert (done.returncode, "paddle-lite" in done.stdout, "installing" in done.stderr) == (0, True, False)


def test_a_model_that_cannot_reach_its_runtime_is_bad_input_at_its_line(project):
    project.describe({})
    project.write("book.yaml", f"jobs:\n  a:\n    model: {PADDLE}/nb/tiny.nb\n    runtime: onnxruntime\n")
    done = project.orch("run")
    assert (done.returncode, "book.yaml:4: " in done.stderr, "nothing converts nb" in done.stderr) == (2, True, True)


@pytest.mark.slow
def test_a_crashed_step_fails_only_its_job_and_a_cut_model_is_its_own_reference(project):
    cnn(project.folder / "m.onnx")
    project.write("edit.py", "import os\ndef edit(model):\n    print('about to abort'); os.abort()")
    steps = {"crash": {"python": "edit.py:edit"}, "cut": {"cut": "pooled"}}
    crash, cut = project.run({name: {"model": "m.onnx", "prepare": [steps[name]], "launches": 1} for name in steps})
    assert (crash.status, crash.error.code) == ("failed", "build-failed")
    assert "about to abort" in Path(crash.artifacts, "python.log").read_text()
    assert (cut.status, cut.verdict.accuracy, cut.outputs[0].shape) == ("ok", "match", [1, 16, 1, 1])


@pytest.mark.toolchain
def test_one_pytorch_model_runs_in_three_precisions_and_on_paddle_lite(toolchain, project):
    for name in ("torch", "paddle", "paddlelite"):
        toolchain(name)
    project.write("net.py", TORCH_CNN)
    calibrated = {"quantize": {"calibration": images(project.folder / "images"), "scale": 1 / 255}}
    jobs = {
        "float": {},
        "fp16": {"prepare": "fp16"},
        "int8": {"prepare": calibrated},
        "lite": {"runtime": "paddle-lite"},
    }
    shared = {"model": "net.py:cnn", "inputs": [{"shape": [1, 3, 16, 16]}], "launches": 1}
    first = project.run({name: {**shared, **job} for name, job in jobs.items()})

    assert [(result.error, result.verdict.accuracy) for result in first] == [(None, "match")] * 4
    assert [result.runtime for result in first] == ["onnxruntime"] * 3 + ["paddle-lite"]
    assert [result.build[-1].step for result in first] == ["torch-to-onnx", "fp16", "quantize", "onnx-to-paddle"]
    assert [result.build[0].cached for result in first] == [False, True, True, True]
    assert all(step.cosine > 0.99 for result in first for step in result.build)
    errors = [np.abs(output_of(result) - output_of(first[0])).max() for result in first]
    assert errors[3] < 1e-5 < errors[2] and errors[1] > 0

    second = json.loads(project.orch("run", "--json").stdout)["results"]
    assert [(result["status"], result["bytes_pushed"]) for result in second] == [("ok", 0)] * 4
    assert all(step["cached"] for result in second for step in result["build"])

"""Files that are overwritten during a sweep. Jobs on this machine do the overwriting."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import orchestrator
from tests.models.samples import cnn, images
from tests.support import doubling_model

QUICK = {"launches": 1, "repeats": 1, "warmup": 0}


def failure(result):
    return result.error and (result.error.code, Path(result.error.message.split()[0]).name)


@pytest.mark.parametrize(
    ("job", "name"),
    [
        ({"model": "m.onnx"}, "m.onnx"),
        ({"model": "m.onnx", "prepare": ["fp16"]}, "m.onnx"),
        ({"model": "m.onnx", "check": {"reference": "other.onnx"}}, "other.onnx"),
        ({"model": "m.onnx", "check": {"golden": "x.npy"}}, "x.npy"),
        ({"model": "m.onnx", "inputs": [{"data": "x.npy"}]}, "x.npy"),
        ({"command": "true", "files": "m.onnx"}, "m.onnx"),
        ({"command": "true"}, "kit/tool"),
    ],
    ids=["model", "source of a build", "reference", "golden", "input", "files", "kit"],
)
def test_a_job_whose_file_was_overwritten_fails_and_names_it(project, job, name):
    for model in ("m.onnx", "other.onnx"):
        doubling_model(project.folder / model)
    np.save(project.folder / "x.npy", np.ones((1, 4), "float32"))
    project.write("kit/tool", "tool")
    jobs = {"first": {"command": f"echo >>{project.folder / name}"}, "second": job}
    first, second = project.run(jobs, {"here": {"url": "local://", "kit": "kit"}}, kits={"kit": "kit"})
    assert (failure(first), failure(second)) == (None, ("file-changed", Path(name).name))


@pytest.mark.parametrize(
    ("command", "said"), [("rm {0}", "has gone"), ("mkdir {0.parent}/more; cp {0} {0.parent}/more", "has been added")]
)
def test_a_calibration_image_that_goes_or_comes_fails_the_job(project, command, said):
    cnn(project.folder / "m.onnx")
    images(project.folder / "images")
    image = min((project.folder / "images").iterdir())
    job = {"model": "m.onnx", "prepare": [{"quantize": {"calibration": "images"}}]}
    _, second = project.run({"first": {"command": command.format(image)}, "second": job})
    assert (failure(second), said in second.error.message) == (("file-changed", image.name), True)


def test_the_same_bytes_written_again_and_a_store_among_the_files_are_no_change(project, monkeypatch):
    monkeypatch.setenv("ORCH_STORE", str(project.folder / "all/store"))
    data = project.write("all/data", "same")
    project.ok({"command": "true"})
    jobs = {"first": {"command": f"printf same >{data}"}, "second": {"command": "true", "files": "all"}}
    assert list(map(failure, project.run(jobs))) == [None, None]


@pytest.mark.slow
def test_outputs_are_not_judged_by_a_model_that_came_during_the_launch(project):
    model = doubling_model(project.folder / "m.onnx")
    other = doubling_model(project.folder / "other.onnx", (1, 5))
    project.describe({"checked": {"model": "m.onnx", **QUICK}})

    def overwrite(event):
        if "launch 1" in str(event):
            shutil.copyfile(other, model)

    (result,) = orchestrator.run(inventory=project.folder / "lab.yaml", progress=overwrite).results
    assert (failure(result), result.verdict.accuracy) == (("file-changed", "m.onnx"), "unchecked")


@pytest.mark.slow
def test_a_build_tree_that_is_built_again_during_a_sweep_fails_the_later_jobs(project):
    binary = project.write("lite/build.lite.linux.x86.gcc/lite/api/tools/benchmark/benchmark_bin", "#!/bin/sh\n", 0o755)
    jobs = {"first": {"command": f"test -f benchmark_bin && echo >>{binary}"}, "second": {"command": "true"}}
    first, second = project.run(jobs, {"here": {"url": "local://", "kit": "kit"}}, kits={"kit": "lite"})
    assert (failure(first), failure(second)) == (None, ("file-changed", "benchmark_bin"))

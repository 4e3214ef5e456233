"""The release and today's orch, on one device and one store."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

import pytest

import orchestrator
from tests.backends.litert.support import doubling
from tests.faults.support import Sweep, assert_tidy, codes, held, let_go, noted, started
from tests.models.samples import PADDLE, cnn, images
from tests.release.released import COMMIT, ReleasedProject, check_out

pytestmark = [pytest.mark.optional, pytest.mark.slow]

# Every runtime and step of the release, and every section of a job. These jobs are planned, and never run.
EVERY_KEY = {
    "onnx": {
        "model": "net.onnx",
        "inputs": [{"name": "image", "shape": "1x3x8x8", "dtype": "fp32", "range": [0, 2]}],
        "prepare": [
            *("simplify", "fix-shapes", {"opset": 17}, {"optimize": "basic"}, {"cut": "pooled"}, "fp16"),
            {"python": {"function": "net.py:edit", "arguments": {"n": [1]}}},
            {"quantize": {"calibration": "images", "mean": 127.5, "timeout": "1m"}},
        ],
        "check": {"cosine": 0.9, "top_k": 1},
        "options": {"providers": "cuda,cpu", "provider_options": {"cuda": {"device_id": 0}}},
        "matrix": {"threads": [1, 2], "repeats": [5]},
        "thermal": {"hot": 70, "wait": "1m"},
        "stability": {"within": "2%"},
        "budget": {"avg_ms": 5},
        "cores": "0-1",
        "files": ["net.py"],
        "env": {"B": 1, "A": "it's"},
    },
    "paddle": {"model": "conv", "prepare": ["paddle-to-onnx", "onnx-to-paddle", {"paddle-opt": "arm"}], "check": False},
    "flags": {"runtime": "paddle-lite", "options": {"uncombined_model_dir": "conv", "backend": "arm", "warmup": 2}},
    "rknn": {"model": "net.onnx", "prepare": [{"rknn": {"target": "rk3588", "std": 2}}], "options": {"core_mask": 3}},
    "ascend": {"model": "net.onnx", "prepare": [{"atc": {"target": "310P3", "flags": {"insert_op_conf": "net.py"}}}]},
    "torch": {"model": "net.py:edit", "prepare": [{"torch-to-onnx": {"dynamic_axes": {"x": 0}}}]},
    "coreml": {"model": "net.py:edit", "prepare": [{"coreml": "fp32"}], "options": {"compute_units": "cpu_only"}},
    "tensorflow": {"model": "net.tflite", "prepare": [{"tensorflow-to-onnx": {"opset": 15}}]},
    "command": {"command": "true", "options": {"z": 1, "a": [True]}, "collect": "*.txt"},
}
BEGIN_A_RUN = """
from pathlib import Path
from orchestrator.results.store import Store
from orchestrator.sweep import requests, resume
plan = requests.plan_run(Path("lab.yaml"), None, [], [])
Store(create=True).begin_run(plan.planned, plan.inventory, plan.playbook, resume.record_of(plan))
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    if not shutil.which("git") or not check_out(folder):
        pytest.skip(f"this checkout's history lacks {COMMIT}")
    return folder


@pytest.fixture
def released(project, source):
    project.defaults = {}  # The release does not know these keys.
    return ReleasedProject(project.folder, source)


@pytest.fixture
def start():
    with contextlib.ExitStack() as cleanup:

        def start(project, *args):
            running = Sweep(project, *args)
            cleanup.callback(running.kill)
            return running

        yield start


def test_the_release_is_what_runs(released, source):
    assert released.python("import orchestrator; print(orchestrator.__file__)").startswith(str(source))


@pytest.mark.parametrize("holder", ["released", "today"])
def test_each_waits_for_the_others_lease(project, released, start, android, holder):
    first, second = (released, project) if holder == "released" else (project, released)
    project.describe({"a": held("a")}, android)
    holding = start(first, "--store", "first").until(lambda: started(android))
    project.describe({"b": noted("b")}, android)
    (run,) = orchestrator.list_runs(store=project.folder / "first")
    waiting = start(second).until_it_says(f"(run {run.run_id}); waiting")
    assert started(android) == ["a"]
    let_go(android)
    assert (codes(holding.results()), codes(waiting.results()), started(android)) == (["ok"], ["ok"], ["a", "b"])
    assert_tidy(android)


def test_the_release_asks_for_an_upgrade_once_today_has_written_to_its_store(project, released):
    project.ok({"command": "true"})
    done = released.orch("show")
    assert (done.returncode, "Upgrade orch" in done.stderr) == (2, True)


def test_the_job_of_a_killed_release_is_adopted(project, released, start, android):
    project.describe({"a": noted("a"), "b": held("b"), "c": noted("c")}, android)
    start(released).until(lambda: "b" in started(android)).kill()
    resumed = start(project, "--resume", "latest", "--wait", "0").until_it_says("adopting")
    let_go(android)
    assert (codes(resumed.results()), started(android)) == (["ok"] * 3, ["a", "b", "c"])
    assert_tidy(android)


def test_all_that_the_release_left_in_a_cache_a_store_and_a_workdir_is_cleaned(project, released, monkeypatch):
    monkeypatch.setenv("ORCH_CACHE", str(project.folder / "cache"))
    cnn(project.folder / "net.onnx")
    project.describe({"a": {"model": "net.onnx", "launches": 1, "repeats": 1}})
    assert released.orch("run").returncode == 0
    folders = [project.folder / "cache", Path(os.environ["ORCH_STORE"], "files"), Path.home() / ".orch/cache"]
    assert all(list(folder.glob("[!.]*")) for folder in folders)
    assert [project.orch("clean", *args).returncode for args in ([], ["--keep", "0", "-i", "lab.yaml"])] == [0, 0]
    assert [list(folder.glob("[!.]*")) for folder in folders] == [[], [], []]


def test_a_released_run_resumes_whichever_keys_its_jobs_have(project, released, dropbear):
    cnn(project.folder / "net.onnx")
    images(project.folder / "images")
    shutil.copytree(PADDLE / "models/conv", project.folder / "conv")
    project.write("net.py", "def edit(model, n): pass")
    doubling(project.folder / "net.tflite")
    project.write("kit/lib.so", "")
    dropbear.stop()  # so that each job ends as soon as the run is accepted
    device = {**dropbear.entry, "kit": "main", "python": sys.executable, "env": {"X": 1}, "accelerator": "rknpu2"}
    project.describe(EVERY_KEY, {"board": device}, kits={"main": {"root": "kit", "env": {"Y": 2}}})
    released.python(BEGIN_A_RUN)
    done = project.orch("run", "--resume", "latest")
    assert done.returncode == 1, done.stderr
    assert [result.error.code for result in orchestrator.load_run().results] == ["unreachable"] * 10

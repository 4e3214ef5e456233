"""One model on several runtimes gives numbers that can be set side by side."""

import json
from pathlib import Path

import pytest

from orchestrator.sweep.planning.planners import plan_bench, plan_run
from tests.support import doubling_model

PLAYBOOK = Path(__file__).parents[2] / "playbooks/runtimes.yaml"
RUNTIMES = ["onnxruntime", "litert", "ncnn", "paddle-lite"]


def threads_of(plan):
    return [getattr(task.job.options, "threads", None) for task in plan.tasks]


@pytest.mark.parametrize(
    ("keys", "threads"),
    [
        ({"matrix": {"runtime": RUNTIMES}}, [1, 1, 1, 1]),
        ({"matrix": {"runtime": RUNTIMES}, "options": {"threads": 4}}, [4, 4, 4, 4]),
        ({"matrix": {"runtime": ["onnxruntime", "ncnn"], "threads": [2, 3]}}, [2, 3, 2, 3]),
        ({"matrix": {"runtime": ["NCNN", "command", "onnxruntime"]}, "command": "true"}, [1, None, 1]),
        ({"matrix": {"runtime": ["ncnn"]}}, [None]),
        # The first release could run this one, and its baselines must not move.
        ({"matrix": {"runtime": ["onnxruntime", "paddle-lite"]}}, [None, None]),
    ],
)
def test_compared_runtimes_get_the_same_threads(project, keys, threads):
    model = doubling_model(project.folder / "net.onnx")
    project.describe({"compared": {"model": model, **keys}, "alone": {"model": model}})
    assert threads_of(plan_run(project.folder / "lab.yaml", None, (), ())) == [*threads, None]


def test_bench_levels_them_too(tmp_path):
    job = {"model": str(doubling_model(tmp_path / "net.onnx")), "matrix": {"runtime": ["onnxruntime", "ncnn"]}}
    assert threads_of(plan_bench(job, "local://", None, {}, print)) == [1, 1]


@pytest.mark.slow
def test_a_result_says_if_its_runtime_lacks_an_axis_that_it_is_labelled_with(project):
    """Otherwise the row "gpu=true" would pass for a GPU's."""
    project.defaults["matrix"] = {"gpu": [True], "threads": [1], "seed": [1], "dims.n": [2], "variant": {"a": {}}}
    result = project.ok({"model": doubling_model(project.folder / "net.onnx", ("n", 4)), "launches": 1, "repeats": 1})
    said = [warning for warning in result.warnings if "has no option" in warning]
    assert said == ["onnxruntime has no option 'gpu', so that axis of the matrix changed nothing here"]


@pytest.mark.toolchain
@pytest.mark.timeout(900)  # Three converters start cold.
def test_the_example_checks_four_runtimes_against_one_source(project, toolchain):
    for name in ("tensorflow", "litert", "ncnn", "paddle", "paddlelite"):
        toolchain(name)
    quick = "defaults: {launches: 1, warmup: 1, repeats: 3, load: {retries: 0}}\n"
    project.describe({})
    project.write("book.yaml", quick + PLAYBOOK.read_text())
    results = json.loads(project.orch("run", "--inventory", "lab.yaml", "--json").stdout)["results"]
    assert [(result["runtime"], result["error"]) for result in results] == [(name, None) for name in RUNTIMES]
    for result in results:
        accuracy = result["evidence"]["accuracy"]
        assert (result["verdict"]["placement"], result["verdict"]["accuracy"]) == ("cpu", "match")
        assert (accuracy["reference"], accuracy["precision"]) == ("mobilenet_v1.onnx on the host's CPU", "float")
        assert accuracy["max_error"] < 1e-4, "fp16 anywhere on the way gives more"
        assert result["settings"]["options"]["threads"] == result["details"].get("threads", 1) == 1
        # 570 million multiplications take longer than this, so each run computed them anew.
        assert result["latency_ms"]["min"] > 1
        assert min(result["latency_ms"]["init"], result["latency_ms"]["p99"], result["peak_memory_mb"]) > 0

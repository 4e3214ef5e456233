"""The real ncnn: in its toolchain on this machine, and provisioned on the lab's phone."""

import json
import os

import numpy as np
import pytest

from orchestrator.backends.ncnn.runtime.options import Options
from orchestrator.backends.ncnn.runtime.reading import judge_placement
from tests.backends.ncnn.support import CONVOLUTION, FP32_WEIGHTS, QUICK, SIZED_INPUT, pair
from tests.support import output_of, unpacked

pytestmark = pytest.mark.toolchain


@pytest.fixture
def job(project, toolchain):
    toolchain("ncnn")
    return {"model": pair(project.folder), **QUICK}


def test_a_bare_phone_gives_a_checked_number_for_an_onnx_model(project, job, provision_also, android):
    provision_also("ncnn")
    mobilenet = {**job, "model": "builtin:mobilenet_v1", "runtime": "ncnn", "options": {"threads": 1}}
    result, on_gpu = project.run({"cpu": mobilenet, "gpu": {**job, "options": {"gpu": True}}}, android)
    assert (result.error, result.environment, result.facts.python) == (None, "provisioned", None)
    assert (result.verdict.placement, result.verdict.accuracy) == ("cpu", "match")
    assert (result.details, result.evidence.accuracy.precision) == ({"precision": "fp32", "threads": 1}, "float")
    assert result.evidence.accuracy.reference == "mobilenet_v1.onnx on the host's CPU"
    # 570 million multiplications take longer than this, so each run computed them anew.
    assert result.latency_ms.min > 1
    assert min(result.latency_ms.init, result.latency_ms.p99, result.peak_memory_mb) > 0
    assert (on_gpu.status, "CPU only" in on_gpu.error.fix) == ("skipped", True)


def test_a_pair_gets_the_same_batch_in_every_run(project, job):
    image = np.arange(2 * 3 * 3 * 5, dtype="float32").reshape(2, 3, 3, 5)
    np.save(project.folder / "image.npy", image)
    in_place = "BinaryOp add 1 1 data more 0=0 1=1 2=1.0"
    pair(project.folder, SIZED_INPUT, in_place, CONVOLUTION.replace("data", "more"))
    result = project.ok({**job, "inputs": [{"data": "image.npy"}]})
    sums = (image + 1).sum(axis=1)
    assert np.array_equal(output_of(result), np.stack([sums, 2 * sums], axis=1))


def test_this_machine_is_given_no_ncnn_if_it_refuses_provisioning(project, job):
    error = project.result(job, {"here": {"url": "local://", "provision": "never"}}).error
    assert (error.code, "ncnn" in error.message) == ("missing-library", True)


def test_only_the_settings_that_took_are_recorded(project, job):
    cores = sorted(os.sched_getaffinity(0))
    jobs = {
        "half": {**job, "options": {"fp16": True, "threads": 3, "power_mode": "all"}},
        "pinned": {**job, "cores": cores[:1]},
        "limited": {**job, "options": {"threads": 3}, "env": {"OMP_THREAD_LIMIT": 2}},
    }
    half, pinned, limited = project.run(jobs)
    assert half.details == {"precision": "fp32", "threads": 3, "power_mode": "all", "cores": cores}
    assert half.evidence.accuracy.precision == "float"
    assert any("fp16 was not applied" in warning for warning in half.warnings)
    assert (pinned.details["threads"], limited.details["threads"]) == (1, 2)
    assert any("only 2 of 3 threads ran" in warning for warning in limited.warnings)


def test_int8_layers_are_recorded_and_set_the_limits(project, job):
    scales = np.float32([127, 63.5, 127]).tobytes()  # One for each output channel's weights, and one for the input.
    pair(project.folder, SIZED_INPUT, f"{CONVOLUTION} 8=2", weights=FP32_WEIGHTS + scales)
    (project.folder / "float").mkdir()
    reference = pair(project.folder / "float")
    result = project.ok({**job, "inputs": [{"range": [0, 1]}], "check": {"reference": reference}})
    accuracy = result.evidence.accuracy
    assert (result.details["precision"], result.verdict.accuracy) == ("int8 and fp32", "match")
    assert (accuracy.precision, accuracy.max_error > 1e-4) == ("int8", True)


@pytest.mark.parametrize(
    ("layer", "weights", "said"),
    [
        (CONVOLUTION, FP32_WEIGHTS[:10], "cannot read the weights of layer conv"),
        ("LSTM memory 1 1 data out", b"", "refuses the settings of layer memory"),
        ("Mystery mine 1 1 data out", b"", "has no layer Mystery"),
    ],
)
def test_a_model_that_ncnn_cannot_load_fails_with_ncnns_reason(project, job, layer, weights, said):
    error = project.result({**job, "model": pair(project.folder, SIZED_INPUT, layer, weights=weights)}).error
    assert (error.code, said in error.message) == ("bad-model", True)


def test_a_gpu_job_with_no_vulkan_fails(project, job):
    drivers = dict.fromkeys(("VK_ICD_FILENAMES", "NCNN_VULKAN_DRIVER"), "/absent")
    result = project.result({**job, "options": {"gpu": True}, "env": drivers})
    assert (result.error.code, "no Vulkan device" in result.error.message) == ("cpu-fallback", True)


def test_software_vulkan_is_the_cpu_and_its_precision_sets_the_limits(project, job, lavapipe):
    # The setting 31=16 keeps a layer off the GPU.
    pair(project.folder, SIZED_INPUT, "ReLU relu 1 1 data positive", "Sigmoid kept 1 1 positive out 31=16")
    job |= {"env": lavapipe}
    jobs = {
        "strict": {**job, "options": {"gpu": True}},
        "half": {**job, "options": {"gpu": True, "fp16": True}, "allow_fallback": True},
    }
    strict, half = project.run(jobs)
    assert (strict.error.code, strict.details["precision"]) == ("cpu-fallback", "fp32")
    assert "llvmpipe" in strict.error.message
    accuracy = half.evidence.accuracy
    assert (half.verdict.placement, half.verdict.accuracy) == ("fallback", "match")
    assert (half.details["precision"], accuracy.precision, accuracy.max_error > 1e-6) == ("fp16", "fp16", True)

    # No real GPU is at hand, so the same report is judged as an integrated one's.
    gpu = json.loads((unpacked(half) / "launch-1/result.json").read_text())["report"]["gpu"] | {"type": 1}
    changes = [{}, {"cpu_layers": []}, {"layers": []}]
    verdicts = [judge_placement(Options(gpu=True), {"gpu": gpu | change}) for change in changes]
    assert [placement for placement, _ in verdicts] == ["partial", "accelerator", "fallback"]
    assert verdicts[0][1].cpu_operators == {"Sigmoid": 1}

"""Keeping operators off an NPU."""

from pathlib import Path

import pytest

from orchestrator.backends.paddle.runtime.partition import refusal
from tests.backends.paddle.support import MODELS, NB, RUNS, replay
from tests.models.samples import build

VARIABLE = "SUBGRAPH_PARTITION_CONFIG_FILE"
NPU = {"accelerator": "huawei_ascend_npu"}


def advice(refused, stdout="", operators=()):
    return refusal(refused.split(), stdout, operators).fix.partition(": ")[2].partition(". ")[0]


def test_a_refusal_is_put_in_the_names_that_the_partition_file_takes():
    refused = "ADD RELU AVERAGE_POOL_2D RESHAPE MAT_MUL SOFTMAX"
    dump = (RUNS / "nn_compile_fails.out").read_text()
    assert advice(refused, dump) == "elementwise_add, relu, pool2d, reshape2, matmul_v2, softmax"
    operators = ["relu", "relu6", "bilinear_interp_v2", "multiclass_nms3", "elementwise_sub"]
    assert advice("RELU6 RESIZE_LINEAR NON_MAX_SUPPRESSION", "", operators) == ", ".join(operators[1:4])
    assert advice("SUB", "", operators) == "elementwise_sub, fusion_elementwise_sub_activation"


@pytest.mark.parametrize("read_from", [VARIABLE, "SUBGRAPH_CUSTOM_PARTITION_CONFIG_FILE"])
@pytest.mark.slow
def test_every_release_finds_the_file(project, read_from):
    job = {"model": MODELS / "conv", "files": project.write("cpu.txt", "relu"), "env": {VARIABLE: "./cpu.txt"}}
    result = replay(project, None, "nn_ok", job, entry=NPU, PARTITION_FROM=read_from)
    assert Path(result.artifacts, "given-partition").read_text() == "relu"
    assert "partition" not in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("model", "why"), [(MODELS / "conv", "not in the job's folder"), (NB / "conv_ascend.nb", "already converted")]
)
@pytest.mark.slow
def test_a_file_that_the_binary_would_pass_over_draws_a_warning(project, model, why):
    result = replay(project, None, "nn_ok", {"model": model, "env": {VARIABLE: "cpu.txt"}}, entry=NPU)
    assert why in " ".join(result.warnings)


def test_the_host_does_not_convert_without_a_file_that_only_the_device_has(project):
    job = {"model": MODELS / "tiny", "prepare": ["paddle-opt"], "env": {VARIABLE: "/data/cpu.txt"}}
    assert "/data/cpu.txt is not among" in replay(project, None, "nn_nb_ok", job, entry=NPU).error.message


@pytest.mark.toolchain
def test_opt_on_the_host_obeys_the_jobs_file_and_notices_a_change(project, toolchain):
    toolchain("paddlelite")
    for listed in ("softmax", "pool2d"):
        job = {"model": MODELS / "tiny", "prepare": ["paddle-opt"], "env": {VARIABLE: "cpu.txt"}}
        result = replay(project, None, "nn_nb_ok", {**job, "files": project.write("cpu.txt", listed)}, entry=NPU)
        assert result.evidence.placement.cpu_operators == {listed: 1}, result.error


@pytest.mark.toolchain
def test_a_file_in_the_hosts_own_variable_is_part_of_the_builds_key(project, toolchain, monkeypatch):
    toolchain("paddlelite")
    for listed in ("softmax", "pool2d"):
        monkeypatch.setenv(VARIABLE, str(project.write("cpu.txt", listed)))
        (step,) = build(MODELS / "tiny", {"paddle-opt": "huawei_ascend_npu,arm"}, to="nb").steps
        assert step.notes[0].endswith(f"to the CPU: {listed} (1)")

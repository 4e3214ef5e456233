"""Whole jobs on lab devices, against the stand-ins for RKNNLite and rknn_benchmark."""

from pathlib import Path

import numpy as np
import pytest

from tests.backends.rknn.support import ANSWER, PIXELS, STAND_INS, as_board, calls, rknn_bytes, source_model
from tests.lab.host import put

KITS = {"sdk": [STAND_INS / "rknn_benchmark"]}
WRONG_CHIP = "E RKNN: This rknn model is for RK3566, but current platform is RK3588"


@pytest.fixture
def job(project):
    np.save(project.folder / "pixels.npy", PIXELS)
    np.save(project.folder / "answer.npy", ANSWER)
    project.write("net.rknn", rknn_bytes())
    job = {"model": "net.rknn", "inputs": [{"data": "pixels.npy"}], "check": {"golden": ["answer.npy"]}}
    return job | {"warmup": 1, "repeats": 2, "launches": 1}


@pytest.fixture
def rk3588(project, openssh):
    return {"board": as_board(openssh, "rk3588s", SOURCE=str(source_model(project.folder)))}


def test_rknnlite_runs_each_core_mask_and_the_npu_is_watched(project, openssh, rk3588, job):
    put(openssh.sys / "kernel/debug/rknpu/load", "NPU load:  Core0: 63%, Core1: 65%, Core2:  0%,\n")
    put(openssh.sys / "class/devfreq/fdab0000.npu/cur_freq", "1000000000\n")
    put(openssh.sys / "class/devfreq/fdab0000.npu/governor", "rknpu_ondemand\n")
    job |= {"matrix": {"core_mask": ["auto", "NPU_CORE_0_1"]}, "collect": "calls"}
    auto, two = project.run({"net": job}, rk3588)
    assert (auto.status, auto.verdict.accuracy, auto.outputs[0].name) == ("ok", "match", "y"), auto.error
    assert calls(auto) == ["load_rknn", "init_runtime", *["inference uint8"] * 3, "release"]
    assert calls(two)[1] == "init_runtime 3"
    assert (auto.facts.accelerators, auto.verdict.placement) == (["rknpu2"], "unknown")
    assert (auto.versions["rknn-runtime"], auto.versions["rknn-driver"]) == ("2.3.2", "0.9.6")
    wanted = {"peak_load_percent": [63, 65, 0], "min_mhz": 1000, "max_mhz": 1000, "governor": "rknpu_ondemand"}
    assert auto.details["npu"] == wanted


def test_failures_that_rknnlite_only_logs_are_explained(project, rk3588, job):
    settings = [
        {"FAIL": "init_runtime", "LOG": WRONG_CHIP},
        {"FAIL": "inference", "LOG": "W Query dynamic range failed. Ret code: RKNN_ERR_MODEL_INVALID."},
    ]
    jobs = {f"job{index}": job | {"env": env, "collect": "calls"} for index, env in enumerate(settings)}
    bare = {"bare": {**rk3588["board"], "env": {}}}
    init, inference = project.run(jobs, rk3588)
    assert (init.error.code, init.error.message) == ("bad-model", "the model is for RK3566, and the chip is RK3588")
    assert (inference.error.code, inference.error.message) == ("crashed", "RKNNLite's inference failed")
    assert calls(init)[-1] == calls(inference)[-1] == "release"
    assert "Install rknn-toolkit-lite2" in project.result(job, bare).error.fix


def test_what_does_not_suit_a_board_never_reaches_it(project, openssh, job):
    project.write("sibling.rknn", rknn_bytes("rk3566"))
    jobs = {"other": job, "cores": job | {"options": {"core_mask": 3}}, "sibling": job | {"model": "sibling.rknn"}}
    devices = {"board": as_board(openssh, "rk3568", SOURCE=str(source_model(project.folder)))}
    other, cores, sibling = project.run(jobs, devices)
    assert (other.error.message, other.bytes_pushed) == ("net.rknn is for rk3588, and the chip is rk3568", 0)
    assert (cores.status, cores.error.message) == ("skipped", "core_mask 3 needs 2 NPU cores, and rk3568 has 1")
    assert sibling.status == "ok", sibling.error


def test_a_device_with_no_rockchip_npu_is_skipped_before_the_model_is_built(project):
    result = project.result({"model": source_model(project.folder), "runtime": "rknn"})
    assert (result.status, result.build) == ("skipped", [])


def test_rknn_benchmark_serves_a_phone_and_a_board_without_python(project, start_device, job):
    phone, board = start_device("android", props={"ro.board.platform": "rk3588"}), start_device("dropbear")
    devices = {"phone": {**phone.entry, "kit": "sdk"}, "board": {**as_board(board, "rk3588"), "kit": "sdk"}}
    job |= {"files": ["answer.npy"], "inputs": [{"data": "pixels.npy", "dtype": "float32"}], "warmup": 7, "launches": 2}
    for result in project.run({"net": job | {"collect": "given-arguments"}}, devices, kits=KITS):
        assert (result.status, result.verdict.accuracy) == ("ok", "match"), result.error
        assert (result.launches[1].samples_ms, result.latency_ms.first) == ([3, 4], 90)
        assert Path(result.artifacts, "given-arguments").read_text().split()[2:4] == ["4", "0"]


def test_rknn_benchmark_fails_whatever_its_status(project, dropbear, job):
    good = job | {"inputs": [{"dtype": "float32"}]}
    jobs = {"init": good | {"env": {"FAIL": "init"}}, "outputs": good | {"env": {"FAIL": "outputs"}}, "input": job}
    init, outputs, bad_input = project.run(jobs, {"board": {**as_board(dropbear, "rk3588"), "kit": "sdk"}}, kits=KITS)
    assert init.error.message.endswith("'rknn_init fail! ret=-13', which means a model for another chip")
    assert outputs.error.message.endswith("'rknn_outputs_get fail! ret=-9', which means a bad output")
    assert "npy shape match failed" in bad_input.error.message


def test_a_board_with_no_python_is_brought_the_real_rknnlite_if_it_has_the_library(
    project, provisioned, start_arm, job
):
    """There is no NPU, so the real RKNNLite can only get as far as looking for one."""
    boards = {"with": start_arm("aarch64", files={"/usr/lib/librknnrt.so": b""}), "without": start_arm("aarch64")}
    entries = {name: {**as_board(board, "rk3588"), "env": {}} for name, board in boards.items()}
    brought, skipped = project.run({"net": job}, entries)
    assert (brought.environment, brought.error.message) == ("provisioned", "RKNNLite cannot put the model on the NPU")
    assert (skipped.status, "the device has no /usr/lib/librknnrt.so" in skipped.error.fix) == ("skipped", True)

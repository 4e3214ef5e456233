"""Whole jobs on lab devices, against the stand-ins for RKNNLite and rknn_benchmark."""

from pathlib import Path

import numpy as np
import pytest

from orchestrator.errors import InputError
from tests.backends.rknn.support import ANSWER, PIXELS, STAND_INS, as_board, calls, rknn_bytes, source_model
from tests.lab.host import put
from tests.support import stdout_of

KITS = {"sdk": [STAND_INS / "rknn_benchmark"]}
WRONG_CHIP = "E RKNN: This rknn model is for RK3566, but current platform is RK3588"
ONE_CORE = "E RKNN: [00:00:01.000] core mask = 3 is invalid for batch size: 4, fall back to CORE_AUTO mode"
TWO_SHAPES = ((1, 3, 4, 2), (1, 3, 2, 2))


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
    job["collect"] = "calls"
    jobs = {"auto": job | {"env": {"DELAY_S": "0.7"}}, "two": job | {"options": {"core_mask": "NPU_CORE_0_1"}}}
    auto, two = project.run(jobs, rk3588)
    assert (auto.status, auto.verdict.accuracy, auto.outputs[0].name) == ("ok", "match", "y"), auto.error
    assert calls(auto) == ["load_rknn", "init_runtime", *["inference uint8"] * 3, "release"]
    assert calls(two)[1] == "init_runtime 3"
    assert (auto.facts.accelerators, auto.verdict.placement) == (["rknpu2"], "unknown")
    assert (auto.versions["rknn-runtime"], auto.versions["rknn-driver"]) == ("2.3.2", "0.9.6")
    clock = {"min_mhz": 1000, "max_mhz": 1000, "governor": "rknpu_ondemand"}
    assert auto.details["npu"] == {"peak_load_percent": [63, 65, 0], **clock}
    assert two.details["npu"] == clock
    assert "load needs 2 s of inference" in two.evidence.placement.reasons[-1]


def test_an_int8_file_is_fed_pixels_unless_the_job_gives_something_else(project, rk3588, job):
    project.write("net.rknn", rknn_bytes(method="layer"))
    np.save(project.folder / "floats.npy", PIXELS.astype("float32"))
    np.save(project.folder / "fractions.npy", PIXELS.astype("float32") / 24)
    job |= {"collect": "calls"}
    jobs = {
        "made-up": job | {"inputs": [], "check": False},
        "floats": job | {"inputs": [{"data": "floats.npy"}]},
        "asked": job | {"inputs": [{"data": "floats.npy", "dtype": "float32"}]},
        "fractions": job | {"inputs": [{"data": "fractions.npy"}], "check": False},
    }
    for result, fed in zip(project.run(jobs, rk3588), ["uint8", "uint8", "float32", "float32"], strict=True):
        assert (result.status, calls(result)[2], result.details["input_types"]) == ("ok", f"inference {fed}", [fed])
        assert any("includes its conversion" in warning for warning in result.warnings) == (fed == "float32")


def test_a_mask_that_the_runtime_ignored_gives_no_result(project, rk3588, job):
    result = project.result(job | {"options": {"core_mask": 3}, "env": {"SAY": ONE_CORE}}, rk3588)
    assert (result.status, result.latency_ms.avg) == ("skipped", None)
    assert result.error.message == f"the runtime did not apply the core mask: {ONE_CORE.partition('] ')[2]}"


def test_a_profile_times_each_layer_once_and_settles_a_ready_files_placement(project, rk3588, job):
    result = project.ok(job | {"options": {"profile": True}, "launches": 2}, rk3588)
    layers = [(layer.operator, layer.name, layer.place, layer.avg_ms) for layer in result.profile]
    assert layers[1:3] == [("Conv", "/head/c", "NPU", 0.4), ("Sin", "y", "CPU", 1.5)]
    assert (result.verdict.placement, result.evidence.placement.cpu_operators) == ("partial", {"Sin": 1})
    assert result.evidence.placement.reasons[0] == "the profile has 1 of 2 layers on the NPU"
    assert "Time(us)" not in stdout_of(result)
    assert [path.parent.name for path in Path(result.artifacts).glob("*/profile.log")] == ["launch-1"]


def test_a_context_on_each_core_adds_to_the_throughput(project, rk3588, job):
    job |= {"options": {"context_per_core": True}, "env": {"DELAY_S": "0.1"}, "repeats": 4, "collect": "calls"}
    every, two = project.run({"net": job | {"matrix": {"core_mask": ["auto", 3]}}}, rk3588)
    for result, masks in [(every, [1, 2, 4]), (two, [1, 2])]:
        assert (result.status, result.verdict.accuracy) == ("ok", "match"), result.error
        assert [call for call in calls(result) if "init" in call] == [f"init_runtime {mask}" for mask in masks]
        assert calls(result)[-len(masks) :] == ["release"] * len(masks)
        assert [context["core_mask"] for context in result.details["contexts"]] == masks
        assert result.throughput_per_s == pytest.approx(len(masks) * 1000 / result.latency_ms.avg, rel=0.3)


def test_a_dynamic_file_refuses_shapes_that_it_was_not_built_for(project):
    model = project.write("net.rknn", rknn_bytes(shapes=TWO_SHAPES))
    with pytest.raises(InputError, match=r"not built for \[1, 3, 2, 3\](?s:.*)\[1, 4, 2, 3\]; \[1, 2, 2, 3\]"):
        project.result({"model": model, "inputs": [{"shape": [1, 3, 2, 3]}]})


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


def test_rknn_benchmarks_runtime_is_heard_on_linux_and_through_logcat(project, start_device, job):
    logcat = b'#!/system/bin/sh\n[ "$1 $2 $3 $4" = "-d -s RKNN -T" ] && cat "$LOGCAT" && rm "$LOGCAT"\n'
    phone = start_device("android", props={"ro.board.platform": "rk3588"}, files={"/system/bin/logcat": logcat})
    board = as_board(start_device("dropbear"), "rk3588")
    devices = {"phone": {**phone.entry, "kit": "sdk", "env": {"LOGCAT": "logcat"}}, "board": {**board, "kit": "sdk"}}
    job["files"] = ["answer.npy", STAND_INS / "rknn_layers.txt"]
    job["inputs"] = [{"data": "pixels.npy", "dtype": "float32"}]
    jobs = {
        "profiled": job | {"options": {"profile": True}},
        "ignored": job | {"options": {"core_mask": 3}, "env": {"SAY": ONE_CORE}},
    }
    seen = [(one.job, one.status, one.verdict.placement) for one in project.run(jobs, devices, kits=KITS)]
    assert sorted(seen) == [("ignored", "skipped", "unknown")] * 2 + [("profiled", "ok", "partial")] * 2


def test_what_rknn_benchmark_cannot_do_is_skipped(project, dropbear):
    jobs = {
        "video": {"model": project.write("video.rknn", rknn_bytes(shapes=[(1, 3, 2, 2, 2)]))},
        "small": {"model": project.write("two.rknn", rknn_bytes(shapes=TWO_SHAPES)), "inputs": [{"shape": "1,2,2,3"}]},
        "cores": {"model": "two.rknn", "options": {"context_per_core": True}},
    }
    results = project.run(jobs, {"board": {**as_board(dropbear, "rk3588"), "kit": "sdk"}}, kits=KITS)
    assert [(result.status, result.error.message) for result in results] == [
        ("skipped", "rknn_benchmark cannot feed an input of more than 4 dimensions"),
        ("skipped", "rknn_benchmark runs a dynamic model only at its largest shapes, [[1, 4, 2, 3]]"),
        ("skipped", "rknn_benchmark runs only one context"),
    ]


@pytest.mark.timeout(600)  # An emulated Python is very slow on a busy machine.
def test_a_board_with_no_python_is_brought_the_real_rknnlite_if_it_has_the_library(
    project, provisioned, start_arm, arm_library, job
):
    # RKNNLite reads the chip from /proc, where nothing can be added. QEMU looks for every file under its prefix first.
    files = {
        "/usr/lib/librknnrt.so": arm_library(STAND_INS / "librknnrt.c"),
        "/prefix/proc/device-tree/compatible": b"lab,board\0rockchip,rk3588\0",
    }
    boards = {"with": start_arm("aarch64", files=files), "without": start_arm("aarch64")}
    entries = {name: {**as_board(one, "rk3588"), "env": {"QEMU_LD_PREFIX": "/prefix"}} for name, one in boards.items()}
    project.write("net.rknn", rknn_bytes(method="layer", shapes=TWO_SHAPES))
    np.save(project.folder / "pixels.npy", PIXELS[:, :2].astype("float32"))
    np.save(project.folder / "answer.npy", ANSWER[:, :, :2])
    job |= {"options": {"context_per_core": True, "profile": True}, "collect": "calls"}

    brought, skipped = project.run({"net": job}, entries)

    assert (brought.status, brought.environment, brought.verdict.accuracy) == ("ok", "provisioned", "match"), (
        brought.error
    )
    assert set(calls(brought)) == {"bytes for each element 1", *(f"first run on mask {mask}" for mask in (1, 2, 4))}
    assert (brought.versions["rknn-runtime"], brought.versions["rknn-driver"]) == ("2.3.2", "0.9.6")
    assert (brought.profile[0].avg_ms, brought.verdict.placement) == (0.25, "accelerator")
    assert len(brought.details["contexts"]) == 3
    assert (skipped.status, "the device has no /usr/lib/librknnrt.so" in skipped.error.fix) == ("skipped", True)

"""The runtime, through real transports, against the stand-in binary."""

import shutil
from pathlib import Path

import pytest

import orchestrator
from orchestrator.backends.paddle.nnadapter import nnadapter_devices
from tests.backends.paddle.support import ARM_PHONE, MODELS, NB, given, replay
from tests.support import output_of, workdir_of

TINY = {"model": MODELS / "tiny"}
TRANSPORTS = {
    "huawei_kirin_npu": "android",
    "mediatek_apu": "android",
    "amlogic_npu": "android",
    "huawei_ascend_npu": "openssh",
    "imagination_nna": "openssh",
    "rockchip_npu": "dropbear",
    "verisilicon_timvx": "dropbear",
}


@pytest.mark.parametrize("name", nnadapter_devices())
def test_each_accelerator_gets_its_files_flags_and_environment(project, start_device, name):
    kind = TRANSPORTS[name]
    device = start_device(kind, **({"props": ARM_PHONE} if kind == "android" else {}))
    options = {"device_id": "0,1", "nnadapter_context_properties": {"A": "b c"}} if "ascend" in name else {}
    if options:
        (device.home / "Ascend/ascend-toolkit/latest").mkdir(parents=True)
    job = {"model": MODELS / "conv", "options": options, "warmup": 2, "repeats": 5}
    libraries = ["libnnadapter.so", f"lib{name}.so"]
    result = replay(project, device, "nn_ok", job, entry={"accelerator": name.upper()}, libraries=libraries)
    assert result.status == "ok", result.error
    flags, env = given(result, "flags"), given(result, "env")
    assert flags["backend"] == ("nnadapter,arm" if kind == "android" else "nnadapter,x86")
    assert (flags["nnadapter_device_names"], flags["input_shape"]) == (name, "1,3,8,8")
    assert (flags["warmup"], flags["repeats"]) == ("2", "5")
    assert (env.get("VIV_VX_ENABLE_GRAPH_TRANSFORM") == "-pcq:1") == (name == "verisilicon_timvx")
    if options:
        assert flags["nnadapter_context_properties"] == "A=b c;HUAWEI_ASCEND_NPU_SELECTED_DEVICE_IDS=0,1"
        assert env["ASCEND_OPP_PATH"].endswith("/opp")
    assert result.verdict.placement == "accelerator"
    assert any("not quantized" in warning for warning in result.warnings) == ("huawei" not in name)


@pytest.mark.parametrize("model", [MODELS / "tiny", MODELS / "tiny_dir", NB / "tiny.nb"], ids=lambda path: path.name)
def test_each_layout_runs_with_and_without_python_from_any_path(project, any_device, model):
    odd = project.folder / "我的 models; true"
    odd.mkdir()
    copy = (shutil.copytree if model.is_dir() else shutil.copy)(model, odd / f"a b.{model.name}")
    result = replay(project, any_device, "ok_nb", {"model": copy, "launches": 2}, OUTPUT_VALUES="0.1 0.2 0.3 0.4")
    assert result.status == "ok", result.error
    assert (result.runtime, result.verdict.placement) == ("paddle-lite", "cpu")
    assert result.latency_ms.min <= result.latency_ms.avg <= result.latency_ms.max
    assert (result.latency_ms.p50, result.launches[0].samples_ms) == (None, [])
    assert output_of(result).tolist() == [pytest.approx([0.1, 0.2, 0.3, 0.4])]
    agent = "python" if any_device.kind == "openssh" else "sh"
    assert f'"agent": "{agent}"' in Path(result.artifacts, "launch-1/result.json").read_text()


def test_the_binarys_own_flags_describe_a_whole_job(project):
    shutil.copy(MODELS / "ints/inference.pdmodel", project.folder / "graph")
    shutil.copy(MODELS / "ints/inference.pdiparams", project.folder / "weights")
    project.write("x.txt", "1,2,3,4")
    options = {
        "model_file": "graph",
        "param_file": "weights",
        "optimized_model_file": "kept.nb",
        "input_shape": "1,4:1,4:1,4",
        "input_data_path": "x.txt:x.txt:x.txt",
        "input_data_type": "float32:long:int",
        "repeats": 7,
        "threads": 2,
        "enable_memory_profile": True,
        "output_data_path": "sum.txt",
    }
    job = {"runtime": "paddle-lite", "options": options}
    result = replay(project, None, "data_types", job, CONVERTS_TO="ints.nb", OUTPUT_VALUES="1 2 3 4")
    assert result.status == "ok", result.error
    wanted = {"input_data_type": "float32:int64:int32", "repeats": "7", "threads": "2", "enable_memory_profile": "true"}
    assert given(result, "flags").items() >= wanted.items()
    assert Path(result.artifacts, "kept.nb").read_bytes() == (NB / "ints.nb").read_bytes()
    assert Path(result.artifacts, "sum.txt").read_text() == "1\n2\n3\n4\n"
    assert [(output.dtype, output.mean) for output in result.outputs] == [("float32", 109.469), ("int64", None)]
    assert "threads has no effect" in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("job", "problem"),
    [
        ({"options": {"backend": "npu"}}, "rejects it"),
        ({"options": {"power_mode": 9}}, "less than or equal to 5"),
        ({"options": {"repeats": 0}}, "greater than or equal to 1"),
        ({"options": {"gpu_precision": "fp8"}}, "unknown value 'fp8'"),
        ({"options": {"nnadapter_device_names": "android_nnapi"}}, "unknown value 'android_nnapi'"),
        ({"options": {"nnadapter_context_properties": "IDS"}}, "KEY=VALUE"),
        ({"options": {"opencl_cache_dir": "/a b"}}, "not safe"),
        ({"options": {"validation_set": "ILSVRC"}}, "go together"),
        ({"options": {"input_shape": "1,5,8,8"}}, "the model takes"),
        ({"options": {"input_shape": "1,3,8,8:1,4"}}, "the model has 1"),
        ({"inputs": [{"data": "short.txt"}]}, "has 2 values"),
        ({"inputs": [{"data": "nan.txt"}]}, "NaN or infinity"),
    ],
)
def test_what_the_binary_would_accept_silently_is_refused_on_the_host(project, job, problem):
    project.write("short.txt", "1 2")
    project.write("nan.txt", "nan " * 192)
    with pytest.raises(orchestrator.InputError, match=problem):
        replay(project, None, "ok_nb", {**TINY, **job})


def test_an_older_binary_is_asked_once_and_driven_in_its_own_way(project, dropbear):
    old = {"LACKS_FLAGS": "output_data_path input_data_type"}
    result = replay(project, dropbear, "show_elem", {**TINY, "launches": 3}, **old)
    assert result.warnings == []
    assert output_of(result)[0, 1] == pytest.approx(0.649343)
    assert (workdir_of(dropbear) / "help-calls").read_text() == "asked\n"
    error = replay(project, dropbear, "data_types", {"model": MODELS / "ints"}, **old).error
    assert (error.code, error.message) == ("unsupported-option", "this benchmark_bin has no --input_data_type")


def test_opencl_caches_are_kept_for_each_model_and_said_to_be_cold_or_warm(project, start_device):
    phone = start_device("android", props=ARM_PHONE)

    def caches(model, **stand_in):
        job = {"model": model, "options": {"backend": "arm,opencl"}, "launches": 2}
        result = replay(project, phone, "ok_nb", job, CONVERTS_TO="tiny_v213_opencl.nb", **stand_in)
        assert given(result, "flags")["backend"] == "opencl,arm"
        assert result.verdict.placement in ("accelerator", "partial")
        assert result.details["opencl_cache"] == result.launches[0].details["opencl_cache"]
        return [launch.details["opencl_cache"] for launch in result.launches]

    assert caches(MODELS / "tiny") == ["cold", "warm"]
    assert caches(MODELS / "tiny") == ["warm", "warm"]
    assert caches(MODELS / "conv") == ["cold", "warm"]


POCL = "Portable Computing Language, FULL_PROFILE; OpenCL 3.0 PoCL HSTR: "


def test_opencl_on_a_cpu_is_caught_by_its_kernel_cache_where_there_are_no_logs(project, any_device):
    job = {**TINY, "options": {"backend": "opencl,x86"}}
    stand_in = {"CONVERTS_TO": "tiny_v213_opencl.nb", "OPENCL_PLATFORM": f"{POCL}pthread-x86_64-pc-linux-gnu"}
    result = replay(project, any_device, "ok_combined", job, **stand_in)
    assert (result.error.code, result.verdict.placement) == ("cpu-fallback", "fallback")
    assert "OpenCL found no GPU" in result.error.message


def test_opencl_on_a_gpu_names_its_platform(project):
    job = {**TINY, "options": {"backend": "opencl,x86"}}
    stand_in = {"CONVERTS_TO": "tiny_v213_opencl.nb", "OPENCL_PLATFORM": f"{POCL}CUDA-sm_61"}
    result = replay(project, None, "ok_combined", job, **stand_in)
    assert result.status == "ok", result.error
    assert result.evidence.placement.reasons[-1].endswith("Language, OpenCL 3.0 PoCL HSTR: CUDA-sm_61")


def test_fp16_draws_a_warning_unless_the_converted_model_has_such_a_kernel(project, start_device):
    phone = start_device("android", props=ARM_PHONE)
    halved = (NB / "tiny_v213_arm.nb").read_bytes().replace(b"conv2d/def/4/1/1", b"conv2d/def/4/5/1")
    job = {**TINY, "options": {"cpu_precision": "fp16"}, "files": project.write("fp16.nb", halved)}

    def warnings(device, converted):
        return replay(project, device, "ok_combined", job, CONVERTS_TO=converted, OUTPUT_VALUES="1 2 3 4").warnings

    assert warnings(phone, "fp16.nb") == []
    assert "--with_arm82_fp16=ON" in warnings(phone, "tiny_v213_arm.nb")[0]
    assert warnings(None, "tiny.nb") == ["cpu_precision has no effect with the backend x86"]


def test_a_binary_without_opencl_is_caught_by_the_model_that_it_converted(project, any_device):
    job = {**TINY, "options": {"backend": "opencl,x86"}}
    result = replay(project, any_device, "ok_combined", job, CONVERTS_TO="tiny.nb")
    assert (result.error.code, result.verdict.placement) == ("cpu-fallback", "fallback")
    assert result.evidence.placement.cpu_operators["conv2d"] == 1


@pytest.mark.parametrize(
    ("recording", "placement", "on_cpu"),
    [("nn_some_unsupported", "partial", {"arg_max": 1, "cast": 1}), ("nonn_source", "fallback", {"conv2d": 1})],
)
def test_operators_left_on_the_cpu_are_recorded(project, recording, placement, on_cpu):
    job = {"model": MODELS / "conv", "allow_fallback": True}
    result = replay(project, None, recording, job, entry={"accelerator": "huawei_ascend_npu"})
    assert (result.status, result.verdict.placement) == ("ok", placement)
    assert result.evidence.placement.cpu_operators == on_cpu


@pytest.mark.parametrize(
    ("model", "entry", "code"),
    [
        ("tiny_v213_arm.nb", {}, "bad-model"),
        ("conv_ascend.nb", {}, "bad-model"),
        ("tiny.nb", {"accelerator": "huawei_ascend_npu"}, "cpu-fallback"),
    ],
)
def test_a_model_for_another_target_is_refused_before_anything_is_pushed(project, dropbear, model, entry, code):
    result = replay(project, dropbear, "ok_nb", {"model": NB / model}, entry=entry)
    assert (result.error.code, result.bytes_pushed) == (code, 0)
    assert not (workdir_of(dropbear) / "cache").exists()
    assert replay(project, dropbear, "ok_nb", {"model": NB / model, "preflight": False}, entry=entry).launches


@pytest.mark.parametrize(
    ("recording", "status", "code", "culprit"),
    [
        ("nn_no_ddk", 134, "missing-library", "libfake_ddk.so was not found"),
        ("nn_compile_fails", 134, "bad-model", "on the CPU: elementwise_add, relu, pool2d"),
        ("bad_unsupported_op", 134, "crashed", "--with_profile=ON"),
        ("nothing", 139, "crashed", "libnnadapter.so"),
        ("nothing", 0, "incomplete-output", "without all its timings"),
        ("flags_repeats_0_warmup_1", 0, "incomplete-output", "not numbers"),
    ],
)
@pytest.mark.slow
def test_a_failure_has_a_code_a_culprit_and_a_fix(project, recording, status, code, culprit):
    result = replay(project, None, recording, TINY, entry={"accelerator": "huawei_ascend_npu"}, STATUS=status)
    assert (result.error.code, result.latency_ms.avg) == (code, None)
    assert culprit in result.error.message + result.error.fix


def test_a_backend_for_another_kind_of_device_is_skipped(project):
    for backend in ("arm", "nnadapter,x86"):
        assert replay(project, None, "ok_nb", {**TINY, "options": {"backend": backend}}).status == "skipped"


@pytest.mark.parametrize(
    ("recording", "shown"),
    [("armlog_tiny", "slowest of"), ("precision_nb", "pool2d_0.tmp_0_1"), ("memory", "init=16.398 peak=55.309")],
)
@pytest.mark.slow
def test_show_prints_profiles_and_memory(project, recording, shown):
    replay(project, None, recording, TINY)
    assert shown in project.orch("show").stdout


def test_an_opencl_model_uses_the_gpu_even_beside_an_npu(project, start_device):
    phone = start_device("android", props=ARM_PHONE)
    result = replay(
        project, phone, "ok_nb", {"model": NB / "tiny_v213_opencl.nb"}, entry={"accelerator": "huawei_kirin_npu"}
    )
    assert given(result, "flags")["backend"] == "opencl,arm"


def test_an_output_that_could_not_be_compared_keeps_the_job_unchecked(project):
    sums = "101.5 102.25 130.125 104"
    check = {"golden": [project.write("sum.txt", sums), project.write("argmax.txt", "77")]}
    result = replay(project, None, "data_types", {"model": MODELS / "ints", "check": check}, OUTPUT_VALUES=sums)
    assert (result.verdict.accuracy, result.evidence.accuracy.max_error) == ("unchecked", 0)


def test_the_layer_table_tells_two_rows_of_one_operator_apart(project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    replay(project, None, "armlog_tiny", TINY)
    rows = [" ".join(line.split()) for line in project.orch("show").stdout.splitlines()]
    assert "1 conv2d NotImplForConv x86/float/NCHW 1x3x8x8 * 8x3x3x3 (3x3p1s1g1d1unk) 0.002 25.0%" in rows
    assert [row.split()[::4] for row in rows if " reshape2 - " in row] == [["2", "8"], ["5", "1x8x1x1"]]


@pytest.mark.parametrize(
    ("model", "name"),
    [("tiny/inference.pdmodel", "tiny"), ("tiny_dir/__model__", "tiny_dir"), ("../nb/two.nb", "two"), ("two", "two")],
)
def test_a_model_with_a_stock_file_name_is_named_after_its_folder(model, name):
    assert orchestrator.bench(MODELS / model, device="local://", dry_run=True)[0]["job"] == name


@pytest.mark.parametrize("named", ["old", "old/__model__.nb", "old/param.nb"])
def test_the_old_two_file_form_is_refused_as_what_it_is(project, named):
    project.write("old/__model__.nb", (1).to_bytes(8, "little") + bytes(4) + b"\xff" * 4 + b"\2" + bytes(7) + b"\4feed")
    project.write("old/param.nb", (2).to_bytes(8, "little") + b"weights" * 9)
    with pytest.raises(orchestrator.InputError, match="old two-file form") as caught:
        orchestrator.bench(project.folder / named, device="local://", dry_run=True)
    assert "source model" in caught.value.fix

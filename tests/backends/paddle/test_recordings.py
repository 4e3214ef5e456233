"""Every recorded run of a real benchmark_bin, and outputs published from real devices.

The recordings are not ours to ship, so these tests skip without them.
"""

import re
import shlex

import pytest

from orchestrator.backends.paddle.formats.nb import nb_kernels
from orchestrator.backends.paddle.runtime.failures import check_run, known_failure, warnings_in
from orchestrator.backends.paddle.runtime.hardware import OFFLOADS
from orchestrator.backends.paddle.runtime.launch import known_flags
from orchestrator.backends.paddle.runtime.options import Options
from orchestrator.backends.paddle.runtime.profiles import layers_of, read_layer_values, read_tables
from orchestrator.backends.paddle.runtime.reading import read_run
from orchestrator.backends.paddle.runtime.report import looks_like_integers, read_report
from orchestrator.errors import InputError, JobError
from orchestrator.runtimes.failures import loader_failure
from tests.backends.paddle.support import replay
from tests.support import RECORDINGS, needs_recordings, published

pytestmark = needs_recordings
RUNS = RECORDINGS / "benchmark_bin"


def each(names, expected):
    return dict.fromkeys(names.split(), expected)


def with_logs(names, expected):
    return {f"{build}_{name}": expected for name in names.split() for build in ("profile", "armlog")}


PLACEMENTS = {
    **each("ok_combined ok_uncombined ok_nb ok_defaults ok_reconvert ok_convert_to ok_mobilenet", "cpu"),
    **each("ok_nb_other_version ok_echoed_flags glog_v_no_logs show_elem show_elem_input_file two_io", "cpu"),
    **each("data_in_out data_types data_types_omitted data_types_unknown_word data_input_overflow", "cpu"),
    **each("data_output_too_few data_output_no_dir memory memory_tiny result_nb result_combined result_no_dir", "cpu"),
    **each("backend_arm_x86_nb bad_shape_size nn_cpu_reference", "cpu"),
    **each("precision_nb precision_tiny precision_ints precision_mobilenet precision_write_files", "cpu"),
    **with_logs("tiny few_runs one_run combined mobilenet two_io nb_other_version", "cpu"),
    **each("nn_ok nn_ok_verbose nn_nb_ok", "accelerator"),
    **each("nn_some_unsupported nn_partial profile_nn_partial armlog_nn_partial", "partial"),
    **each("backend_opencl_x86_nb backend_opencl_source nn_all_unsupported nn_cpu_nb nonn_source", "fallback"),
    **each("nn_cpu_nb_no_runtime nn_empty_device_list nn_device_nnapi_cpu_nb", "fallback"),
}
FAILURES = {
    **each("flags_none flags_no_model flags_no_param_file", ("incomplete-output", "No model path")),
    "flags_no_backend": ("incomplete-output", "--backend"),
    "flags_no_shape": ("incomplete-output", "--input_shape"),
    "data_input_count": ("incomplete-output", "Option invalid"),
    "flags_repeats_0_warmup_1": ("incomplete-output", "not numbers"),
    "data_input_missing": ("wrong-output", "data/nope.txt"),
    "flags_unknown": ("unsupported-option", "no_such_flag"),
    "flags_bad_number": ("unsupported-option", "'ten'"),
    **each("flags_repeats_0 bad_shape_too_few", ("crashed", "SIGSEGV")),
    **each(
        """flags_validation_set backend_npu backend_arm_source result_then_crash result_then_crash_line_buffered
        bad_missing_combined bad_missing_dir bad_missing_params bad_garbage_nb bad_empty_nb bad_truncated_nb
        bad_garbage_source bad_unsupported_op bad_other_target_arm bad_other_target_opencl bad_other_target_kirin
        bad_shape_rank bad_shape_words bad_shape_nonnumber bad_shape_negative bad_shape_too_many bad_shape_swapped
        bad_model_file_no_slash bad_convert_to_no_suffix nn_device_fake nn_nb_backend_x86 nonn_nb""",
        ("crashed", "without saying why"),
    ),
    **each("bad_missing_nb profile_bad_missing_combined armlog_bad_missing_combined", ("bad-model", "not there")),
    **each("nn_no_runtime profile_nn_no_runtime armlog_nn_no_runtime", ("crashed", "libnnadapter.so")),
    **with_logs("nn_no_runtime_v4", ("missing-library", "libnnadapter.so")),
    **each("nn_no_hal profile_nn_no_hal armlog_nn_no_hal", ("missing-library", "libhuawei_ascend_npu.so was not")),
    "nn_no_ddk": ("missing-library", "libfake_ddk.so was not found"),
    **each("nn_compile_fails profile_nn_compile_fails armlog_nn_compile_fails", ("bad-model", "HAL refused ADD")),
    **each("nn_device_nnapi profile_nn_device_nnapi armlog_nn_device_nnapi", ("unsupported-option", "android_nnapi")),
    **each("nn_empty_device_list_nb profile_nn_nb_backend_x86 armlog_nn_nb_backend_x86", ("bad-model", "needs an NPU")),
    "precision_readonly_tmp": ("crashed", "cannot create /tmp/PaddleLite"),
    **with_logs("backend_npu", ("unsupported-option", "'npu'")),
    **with_logs("nn_device_fake", ("unsupported-option", "'fake_device'")),
    **with_logs("bad_garbage_nb bad_truncated_nb bad_garbage_source", ("bad-model", "damaged")),
    **with_logs("bad_unsupported_op", ("bad-model", "'lgamma'")),
    **with_logs("bad_other_target_arm", ("bad-model", "no kernel for conv2d")),
    **with_logs("bad_other_target_opencl", ("bad-model", "no kernel for io_copy")),
    **with_logs("bad_shape_rank", ("bad-model", "refused the shape")),
    **with_logs("bad_shape_too_many", ("bad-model", "has 1 inputs")),
}
# These leave no sign, or no reason, in their output. orch never starts them.
REFUSED = """data_input_short data_input_nan bad_shape_channels flags_repeats_0 flags_repeats_0_warmup_1 backend_npu
    flags_validation_set backend_arm_source backend_arm_x86_nb bad_missing_dir bad_missing_params bad_garbage_nb
    bad_empty_nb bad_truncated_nb bad_garbage_source bad_other_target_arm bad_other_target_kirin bad_shape_rank
    bad_shape_nonnumber bad_shape_negative bad_shape_too_many bad_shape_swapped nn_device_fake nn_nb_backend_x86
    nn_cpu_nb backend_opencl_x86_nb result_then_crash""".split()  # noqa: SIM905
# orch writes the input files and the command line itself, so these run as their authors meant.
MENDED = ["data_input_commas", "bad_shape_words", "bad_shape_too_few", "bad_convert_to_no_suffix"]
NOT_BENCHMARKS = ["help", "profile_help", "version"]


def flags_of(name):
    words = shlex.split((RUNS / f"{name}.cmd").read_text().splitlines()[-1])
    return dict(word[2:].split("=", 1) for word in words if word.startswith("--"))


def read(name):
    flags = flags_of(name)
    offload = next((kind for kind in OFFLOADS if kind in flags.get("backend", "")), None)
    # orch also brings back the kernel list of a model that the device converted; this build's is that of tiny.nb.
    nb = "nb/tiny.nb" if name == "backend_opencl_source" else flags.get("optimized_model_file", "none")
    kernels = nb_kernels(RUNS / "inputs" / nb) if name in PLACEMENTS and (RUNS / "inputs" / nb).exists() else None
    stdout, stderr, status = ((RUNS / f"{name}.{kind}").read_text() for kind in ("out", "err", "rc"))
    return read_run(int(status), stdout, stderr, offload, kernels)[0]


def attempt(project, name):
    options = flags_of(name)
    for flag in ("optimized_model_file", "model_file", "param_file", "uncombined_model_dir", "input_data_path"):
        if flag in options:
            options[flag] = ":".join(str(RUNS / "inputs" / path) for path in options[flag].split(":"))
    stand_in = {"CONVERTS_TO": "tiny.nb"} if "model_file" in options else {}
    return replay(project, None, "ok_nb", {"runtime": "paddle-lite", "options": options}, **stand_in)


def test_every_recording_is_accounted_for():
    assert {path.stem for path in RUNS.glob("*.cmd")} == {*PLACEMENTS, *FAILURES, *REFUSED, *MENDED, *NOT_BENCHMARKS}


@pytest.mark.parametrize("name", PLACEMENTS)
def test_a_finished_run_gives_its_timings_and_placement(name):
    measurement = read(name)
    assert measurement.placement == PLACEMENTS[name]
    assert f"avg   = {measurement.latency.avg:.3f}" in (RUNS / f"{name}.out").read_text()
    assert measurement.outputs
    assert bool(measurement.profile) == name.startswith(("profile", "armlog"))
    assert bool(measurement.layer_values) == name.startswith("precision")


@pytest.mark.parametrize("name", FAILURES)
def test_a_failed_run_gives_its_cause(name):
    with pytest.raises(JobError) as caught:
        read(name)
    code, culprit = FAILURES[name]
    assert caught.value.code == code
    assert culprit in str(caught.value)


@pytest.mark.parametrize("name", REFUSED)
def test_a_doomed_run_is_never_started(project, name):
    try:
        result = attempt(project, name)
    except InputError as error:
        assert error.fix
    else:
        assert (result.status != "ok", result.bytes_pushed, result.launches) == (True, 0, [])


@pytest.mark.parametrize("name", MENDED)
def test_a_slip_on_the_command_line_is_mended(project, name):
    assert attempt(project, name).status == "ok"  # the stand-in counts the values of every input


def test_the_help_lists_exactly_the_options():
    for name in ("help", "profile_help"):
        assert set(Options.model_fields) - known_flags((RUNS / f"{name}.out").read_text()) == {
            "device_id",
            "inputs_as_pasted",
        }
    assert known_flags((RUNS / "version.out").read_text()) is None


def test_details_of_the_recorded_runs():
    assert [(out.shape, out.mean) for out in read("two_io").outputs] == [([1, 4], 2.5), ([2, 3], 21)]
    assert [looks_like_integers(out) for out in read("data_types").outputs] == [False, True]
    assert read("data_input_overflow").outputs[0].mean is None
    memory = read("memory")
    assert (memory.latency.init, memory.peak_memory_mb) == (32.078, 55.309)
    assert memory.details["cpu_usage_percent"] == [102.6, 90]
    assert read("memory_tiny").details["memory_mb"] == {"init": None, "peak": None}
    assert read("nn_ok").warnings == []
    assert "could not write" in read("data_output_no_dir").warnings[0]
    assert "could not write" in read("data_output_too_few").warnings[0]
    assert read("precision_ints").layer_values[5].mean == 2
    assert [layer.mean for layer in read("precision_nb").layer_values].count(None) == 2
    assert len(read("precision_tiny").layer_values) == len(read("precision_nb").layer_values)
    for build in ("profile", "armlog"):
        assert read(f"{build}_combined").profile[0].avg_ms > 0
        assert {layer.avg_ms for layer in read(f"{build}_one_run").profile} == {None}
        assert "v2.13-rc" in read(f"{build}_nb_other_version").warnings[0]
        assert layers_of(read_tables((RUNS / f"{build}_nn_no_runtime.err").read_text())) == []


@pytest.mark.parametrize(
    ("name", "version", "model", "times"),
    [
        ("android_v2.10", "acf6614", "MI 9", (15.305, 43.670, 32.577, 32.895, 32.723)),
        ("linux_x86", "380d8d0", None, (18.135, 80.052, 31.982, 38.947, 33.918)),
        ("android_v2.12", "523d53971", "Redmi K30 Pro", (19.825, 77.280, 60.708, 173.598, 98.043)),
    ],
)
def test_published_reports(name, version, model, times):
    measurement, report = read_run(0, published(f"paddle_{name}"), "", None, None)
    assert tuple(report.times.values()) == times
    assert measurement.versions == {"paddle-lite": version}
    assert measurement.details.get("device", {}).get("model") == model
    assert measurement.outputs[0].shape == [1, 1000]


def test_published_special_reports():
    integers = read_report(published("paddle_android_integer_output"))
    assert (integers.outputs[0].count, looks_like_integers(integers.outputs[0])) == (262144, True)
    assert integers.times["avg"] == 267.246
    validation = read_report(published("paddle_opencl_validation_tail"))
    assert (validation.sections["validation"]["top_k"], validation.times["avg"]) == ([0.739, 0.121], 7.785)
    cut = read_report(published("paddle_memory_monitor_cut"))
    assert cut.sections["cpu_usage_percent"] == [105.7, 100.6, 100.6, 100.6, 35]
    assert cut.times == {"init": 11.588, "first": 36.625}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("memory_monitor_cut", "incomplete-output"),
        ("x86_opencl_glog_cut", "incomplete-output"),
        ("legacy_aborted", "crashed"),
    ],
)
def test_published_runs_that_did_not_finish(name, code):
    text = published(f"paddle_{name}")
    with pytest.raises(JobError) as caught:
        check_run(0, read_report(text), text, text, uses_npu=False)
    assert caught.value.code == code


def test_published_profiles():
    layers = layers_of(read_tables(published("paddle_profile_detailed_cpu")))
    slowest = max(layers, key=lambda layer: layer.avg_ms)
    assert (len(layers), sum(layer.avg_ms for layer in layers)) == (30, pytest.approx(28.269))
    assert (slowest.name, slowest.avg_ms, slowest.details["percent"]) == ("conv1x1s1_gemm_fp32", 2.441, 8.63)

    tables = read_tables(published("paddle_profile_concise_cpu"))
    assert [(table.cycles, len(table.rows)) for table in tables.values()] == [(100, 6), (100, 6)]
    assert tables["concise_dispatch"].rows[0].items() >= {"avg_ms": 25.381, "gops": 1.079, "calls": 13}.items()

    gpu = layers_of(read_tables(published("paddle_profile_concise_opencl_cut")))
    assert (len(gpu), gpu[0].avg_ms, gpu[0].details["avg_ms"], gpu[0].details["gpu_percent"]) == (
        4,
        6.532,
        2.862,
        73.52,
    )

    values = read_layer_values(published("paddle_precision_profile"))
    assert (len(values), values[-1].tensor, values[-1].shape) == (30, "save_infer_model/scale_0.tmp_1_1", [1, 1000])
    assert (values[-1].mean, values[-1].std, values[-1].growth) == (0.001, 0.002196, 2.854896)


def test_published_load_failures_and_warnings():
    assert known_failure(published("nnadapter_hal_missing")).message.endswith(
        "cpu HAL would not load: libcpu.so was not found"
    )
    message = known_failure(published("nnadapter_ddk_undefined_symbol")).message
    assert re.search(r"verisilicon_timvx.*libtim-vx\.so needs the symbol vxTensorTableLookupLayer", message)
    assert loader_failure(published("android_linker_missing_lib")).message == "libc++_shared.so was not found"
    assert known_failure(published("nnadapter_routine_warnings")) is None
    mismatch = published("paddle_nb_version_mismatch")
    assert known_failure(mismatch) is None
    assert re.search("d9e63bb.*68b66fd", warnings_in(mismatch)[0])

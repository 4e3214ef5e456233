"""What `benchmark_bin` prints: the runs in the fixtures, and synthetic samples of other builds' layouts."""

import pytest

from orchestrator.backends.paddle.formats.nb import Kernel
from orchestrator.backends.paddle.runtime.failures import warnings_in
from orchestrator.backends.paddle.runtime.launch import known_flags
from orchestrator.backends.paddle.runtime.placement import judge_opencl_device, judge_placement
from orchestrator.backends.paddle.runtime.profiles import layers_of, read_layer_values, read_tables
from orchestrator.backends.paddle.runtime.reading import read_run
from orchestrator.backends.paddle.runtime.report import looks_like_integers, read_report
from orchestrator.errors import JobError
from orchestrator.results.types import Latency, Layer, LayerValues, Output
from tests.backends.paddle.support import MODELS, NB, RUNS, replay
from tests.support import output_of


def recorded(name):
    return (RUNS / name).read_text()


def measured(stdout, stderr=""):
    return read_run(0, stdout, stderr, None, None)[0]


def failure(status, stdout="", stderr="", offload=None):
    with pytest.raises(JobError) as caught:
        read_run(status, stdout, stderr, offload, None)
    return caught.value


FINISHED = recorded("ok_nb.out")
TIMES = "======= Perf Info =======\nTime(unit: ms):\ninit  = 1.500  \nfirst = 9.000\nmin = 2\nmax = 4\navg = 3\n"
PHONE = f"""======= Device Info =======
Brand: acme
Model: Slab 2
Device:
Android API Level: 31
======= Model Info =======
input_shape: 2,5
--- output tensor 0 ---
output shape(NCHW): 2 3 5
output tensor 0 elem num: 30
output tensor 0 mean value: -1.5e-03
output tensor 0 standard deviation: 0.25
--- output tensor 1 ---
output shape(NCHW):
output tensor 1 elem num: 1
output tensor 1 mean value: inf
output tensor 1 standard deviation: -nan
======= Runtime Info =======
benchmark_bin version: v2.11
run_delay(sec): 0.5
======= Backend Info =======
cpu precision: fp16
======= Accurancy Info =======
config: labels.txt
Top-1 Accurancy: 0.250
Top-2 Accurancy: 0.500
{TIMES}"""


def test_each_section_of_a_phones_report_is_read():
    measurement = measured(PHONE)
    assert measurement.latency == Latency(init=1.5, first=9, min=2, max=4, avg=3)
    assert measurement.versions == {"paddle-lite": "v2.11"}
    assert measurement.outputs == [Output(shape=[2, 3, 5], count=30, mean=-0.0015, std=0.25), Output(shape=[], count=1)]
    assert measurement.details == {
        "device": {"brand": "acme", "model": "Slab 2", "device": "", "android_api_level": "31"},
        "model": {"input_shape": "2,5"},
        "runtime": {"benchmark_bin_version": "v2.11", "run_delay_sec": "0.5"},
        "backend": {"cpu_precision": "fp16"},
        "validation": {"config": "labels.txt", "top_k": [0.25, 0.5]},
    }


def test_a_conversion_on_the_device_names_its_source_and_result():
    source = "models/tiny/inference.pdmodel and models/tiny/inference.pdiparams"
    assert measured(recorded("ok_combined.out")).details["opt"] == {"source": source, "saved_to": "models/tiny/opt.nb"}


def test_the_memory_monitors_lines_are_kept_apart_from_the_timings():
    measurement = measured(recorded("memory.out"))
    assert measurement.latency == Latency(init=32.078, first=98.5, min=46.278, max=76.485, avg=52.94)
    assert (measurement.peak_memory_mb, measurement.details["cpu_usage_percent"]) == (55.309, [102.6, 90])


@pytest.mark.parametrize(
    ("unit", "figures", "wanted"),
    [
        ("MB", "init = 8.5\npeak = 12", {"init": 8.5, "peak": 12}),
        ("MB", "init = -0.001\npeak = -0.001", {"init": None, "peak": None}),
        ("kB", "init = Not supported yet\npeak = 1536", {"init": None, "peak": 1.5}),
    ],
)
def test_memory_is_in_megabytes_or_unknown(unit, figures, wanted):
    assert measured(f"{TIMES}\nMemory Usage(unit: {unit}):\n{figures}\n").details == {"memory_mb": wanted}


def test_printed_values_are_kept_by_output_and_misread_integers_are_noticed():
    report = read_report(recorded("data_types.out"))
    assert report.values == {0: ["101.5", "102.25", "130.125", "104"], 1: ["2.8026e-45"]}
    assert [looks_like_integers(output) for output in report.outputs] == [False, True]
    assert not looks_like_integers(Output(shape=[1], count=1, mean=0, std=None))


@pytest.mark.slow
def test_values_in_a_file_take_the_shape_of_their_output(project):
    result = replay(project, None, "ok_nb", {"model": NB / "tiny.nb"}, OUTPUT_VALUES="0.5 -2 1e1 4")
    assert output_of(result).tolist() == [[0.5, -2, 10, 4]]


@pytest.mark.parametrize(
    ("recording", "model", "means", "warning"),
    [
        ("ok_nb", "tiny", [0.25], "did not come back"),
        ("data_types", "ints", [109.469, None], "is not float32, so benchmark_bin misreads its values"),
    ],
)
@pytest.mark.slow
def test_values_that_are_short_or_misread_draw_a_warning(project, recording, model, means, warning):
    result = replay(project, None, recording, {"model": MODELS / model}, OUTPUT_VALUES="1 2 3")
    assert [output.mean for output in result.outputs] == means
    assert warning in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("Flags:\n    -warmup (one\n      -two lines) type: int32\n  --run_delay (three)", {"warmup", "run_delay"}),
        ("usage: wrapper.sh -model (a path)", None),
        (None, None),
    ],
)
def test_the_flags_are_those_that_start_an_entry_of_the_help(text, flags):
    assert known_flags(text) == flags


HAL = "[F 1/ 2  3: 4: 5.  6 device.cc:9 Find] Failed to load the nnadapter device HAL library for 'apu' from libapu.so,"
ROUTINE = "[W 1/ 2  3: 4: 5.  6 engine.cc:9 Build] Warning: Build model failed(3) !\n"
NEEDS_NPU = "the model needs an NPU, and none was named"
CAUSES = {
    "missing-library": {
        f'{HAL} dlopen failed: library "libddk.so" not found': "the apu HAL would not load: libddk.so was not found",
        f"{HAL} /sdk/libddk.so: undefined symbol: ddkOpen":
            "the apu HAL would not load: libddk.so needs the symbol ddkOpen, which no library has",
        f"{HAL} file too short": "the apu HAL would not load: file too short",
        recorded("nn_no_ddk.err"): "the huawei_ascend_npu HAL would not load: libfake_ddk.so was not found",
        "Failed to load the NNAdapter library from libnnadapter.so,": "libnnadapter.so did not load",
        "libomp.so: cannot open shared object file": "libomp.so was not found",
    },
    "wrong-abi": {
        f"{HAL} libapu.so: wrong ELF class: ELFCLASS32":
            "the apu HAL would not load: a program or library does not suit the device: wrong ELF class",
    },
    "unsupported-option": {
        "ERROR: unknown command line flag 'turbo'": "the binary has no --turbo",
        "ERROR: illegal value 'x' specified for int32 flag 'warmup'":
            "illegal value 'x' specified for int32 flag 'warmup'",
        "F0102 03:04:05.6 7 opt_base.cc:8] Wrong target 'dsp' found": "this build does not know the target 'dsp'",
        "Find and ignore unsupport nnadapter device: tpu\nNo device specified.": "the binary refuses the device 'tpu'",
    },
    "no-accelerator": {
        "Failed to open device 'apu'": "the NPU would not open",
        "No device found.": "the NPU would not open",
        "opencl_valid:0": "the device has no usable OpenCL GPU",
    },
    "bad-model": {
        recorded("nn_compile_fails.err"): "the NPU's HAL refused ADD, RELU, AVERAGE_POOL_2D, RESHAPE, MAT_MUL, SOFTMAX",
        "No device specified.": NEEDS_NPU,
        "The device list for nnadapter is null!": NEEDS_NPU,
        "These unsupported ops are: 'erf, lgamma'.\nAborted": "Paddle Lite does not support 'erf, lgamma'",
        "because kernel for 'pool2d' is not supported by Paddle-Lite.": "the binary has no kernel for pool2d",
        "Mode file[net.nb] not exist!": "the model is not there",
        "Error, the model file 'net.pdmodel' is not existed.": "the model is not there",
        "The model format cannot be recognized.": "the model is damaged",
        "Failed to read 64 bytes.": "the model is damaged",
        "(0 vs. 0) idx >= blocks.size()": "the model is damaged",
        "The network has 2 inputs, the offset should be less": "the model has 2 inputs, and more were given",
        "Check failed: op_->CheckShape()": "an operator refused the shape of its input",
        f"{ROUTINE}[F 1/ 2 engine.cc:9] Build model failed(2) !": "the NPU could not compile the model (error 2)",
        "F0102 03:04:05.6 7 engine.cc:9] Build model failed(4) !": "the NPU could not compile the model (error 4)",
    },
    "crashed": {
        "Cann't mkdir /tmp/PaddleLite_1/": "this precision build cannot create /tmp/PaddleLite_1/",
        f"{ROUTINE}Program execute failed.": "the NPU failed to run the model",
        "[F 1/ 2 pool.cc:9 Run] Check failed: stride > 0 \nAborted": "Paddle Lite stopped: Check failed: stride > 0",
        "F20260102 03:04:05.6 7 pool.cc:9] \nno such pooling": "Paddle Lite stopped: no such pooling",
        f"{ROUTINE}terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc\nAborted":
            "Paddle Lite was killed by SIGABRT: what():  std::bad_alloc",
        f"E ddk: graph too large\n{recorded('bad_unsupported_op.err')}":
            "Paddle Lite was killed by SIGABRT: E ddk: graph too large",
        ROUTINE: "Paddle Lite aborted without saying why",
        recorded("bad_unsupported_op.err"): "Paddle Lite aborted without saying why",
    },
}  # fmt: skip


@pytest.mark.parametrize(
    ("stderr", "code", "message"),
    [pytest.param(log, code, said, id=said) for code, causes in CAUSES.items() for log, said in causes.items()],
)
def test_a_failures_log_gives_its_cause(stderr, code, message):
    error = failure(134, stderr=stderr)
    assert (error.code, error.message) == (code, message)


@pytest.mark.parametrize(
    ("status", "offload", "message"),
    [
        (139, "nnadapter", "Paddle Lite was killed by SIGSEGV while it set up the NPU"),
        (139, "opencl", "Paddle Lite was killed by SIGSEGV, with no message"),
        (137, None, "Paddle Lite was killed by SIGKILL"),
    ],
)
def test_a_silent_failure_is_explained_by_its_status(status, offload, message):
    error = failure(status, offload=offload)
    assert (error.code, error.message) == ("crashed", message)


@pytest.mark.parametrize(("status", "offload"), [(139, "nnadapter"), (139, None), (1, None), (0, None)])
def test_whatever_the_status_an_unknown_reason_is_quoted(status, offload):
    assert failure(status, "", f"galcore: no memory\n{ROUTINE}", offload).message.endswith(": galcore: no memory")


USAGE = "the binary printed its usage instead of running: "
COMPLAINTS = ["No model path is set!", "Must set --backend option!", "Option invalid: --input_shape=1:2"]


@pytest.mark.parametrize(
    ("stdout", "stderr", "code", "message"),
    [
        ("", "\n".join(COMPLAINTS), "incomplete-output", USAGE + " ".join(COMPLAINTS)),
        (TIMES.partition("avg")[0], ROUTINE, "incomplete-output", "the binary ended without all its timings"),
        (TIMES.replace("avg = 3", "avg = -nan"), "", "incomplete-output", "the binary's timings are not numbers"),
        (TIMES.replace("min = 2", "min = -2"), "", "incomplete-output", "the binary's timings are not numbers"),
        ("starting\nAborted \n", "", "crashed", "Paddle Lite aborted without saying why"),
        ("", "opencl_valid:0", "no-accelerator", "the device has no usable OpenCL GPU"),
        (TIMES, "Open input image x error.", "wrong-output", "the binary could not open x, and ran on unset memory"),
    ],
    ids=["usage", "cut short", "nan", "negative", "lost status", "known cause", "unread input"],
)
def test_a_status_of_zero_is_not_enough(stdout, stderr, code, message):
    error = failure(0, stdout, stderr)
    assert (error.code, error.message) == (code, message)


@pytest.mark.parametrize(
    ("stderr", "warnings"),
    [
        (
            "  version of opt:v2.9\n  version of current Paddle-Lite:abc1234\n",
            ["the model was converted by Paddle Lite v2.9, and the runtime is abc1234"],
        ),
        ("CANN version mismatch", ["the HAL was built against another CANN release than the device's"]),
        ("Fail to write output tensor to file", ["the binary could not write one of its output files"]),
        ("Fail to open output data file: ", ["the binary could not write one of its output files"]),
        (ROUTINE + recorded("nn_ok.err"), []),
    ],
    ids=["converter", "cann", "write", "open", "routine"],
)
def test_only_the_warnings_that_matter_are_repeated(stderr, warnings):
    assert warnings_in(stderr) == measured(FINISHED, stderr).warnings == warnings


def concise(cycles, avg_ms):
    return f"""Timing cycle = {cycles}
===== Concise Dispatch Profiler Summary: N/A, Exclude 10 warm-ups =====
OperatorType KerneAttr(Place) KernelFuncName Avg(ms) Per(%) MFLOPs CalledTimes
fc           arm/int8/NCHW    NotImpl        {avg_ms} 100.00% 2500.000 3
"""


OLD_OPENCL = """===== Detailed Dispatch Profiler Summary: N/A, Exclude 1 warm-ups =====
OperatorType KerneAttr(Place) KernelFuncName Remark InDim Avg(ms) Last(ms) Avg(%) GOPs GOPS clAvg(ms) clAvg(%) Novel
conv2d opencl/float16/ImageDefault conv_a 3x3p1 1x2x4x4 0.250 0.125 20.00% 0.500 2.00 4.000 100.00% 7
softmax arm/float/NCHW NotImpl        N/A 1.000 1.500 80.00% 0.000 inf 0.000 0.00% 7
"""


def test_a_profile_builds_layers_come_from_its_detailed_table():
    measurement = measured(recorded("armlog_tiny.out"), recorded("armlog_tiny.err"))
    details = {"remark": "3x3p1s1g1d1unk", "input": "1x3x8x8", "filter": "8x3x3x3", "output": None, "avg_ms": 0.002}
    details |= {"min_ms": 0.001, "max_ms": 0.005, "last_ms": 0.002, "percent": 23.14, "gops": 0, "gops_per_s": 0.03}
    first = Layer(operator="conv2d", name="NotImplForConv", place="x86/float/NCHW", avg_ms=0.002, details=details)
    assert measurement.profile[0] == first
    assert [layer.avg_ms for layer in measurement.profile] == [0.002, 0, 0.002, 0.002, 0, 0.001, 0.001, 0]
    assert [row["calls"] for row in measurement.details["concise_dispatch"]] == [1, 1, 1, 1, 1, 2, 1]
    assert [row["percent"] for row in measurement.details["concise_create"]] == [0, 0, 100, 0, 0, 0, 0]
    assert measurement.warnings == ["this is a profile build, whose timings include the profiler's own work"]


def test_a_gpu_row_takes_the_gpus_time_and_an_empty_remark_shifts_no_cell():
    gpu, cpu = layers_of(read_tables(OLD_OPENCL))
    assert [(layer.name, layer.avg_ms) for layer in (gpu, cpu)] == [("conv_a", 4), (None, 1)]
    assert list(gpu.details) == [
        "remark", "input", "avg_ms", "last_ms", "percent", "gops", "gops_per_s", "gpu_avg_ms", "gpu_percent",
    ]  # fmt: skip
    assert list(gpu.details.values()) == ["3x3p1", "1x2x4x4", 0.25, 0.125, 20, 0.5, 2, 4, 100]
    assert list(cpu.details.values()) == [None, None, 1, 1.5, 80, 0, None, 0, 0]


def test_the_last_concise_table_is_read_with_its_work_in_gops():
    (table,) = read_tables(concise(0, "0.000") + concise(20, "1.750")).values()
    row = {"operator": "fc", "place": "arm/int8/NCHW", "kernel": None, "avg_ms": 1.75, "percent": 100, "gops": 2.5}
    assert (table.cycles, table.rows) == (20, [{**row, "calls": 3}])


@pytest.mark.parametrize(
    ("stderr", "times"),
    [
        (concise(20, "1.750"), [1.75]),
        (concise(20, "1.750") + "relu arm/float/NCHW NotImpl 0.5", [1.75]),
        (concise(20, "1.750") + "a line of exactly seven plain words", [1.75]),
        (concise(1, "0.000"), [None]),
        (OLD_OPENCL + concise(0, "0.000"), []),
        (OLD_OPENCL.splitlines()[0], []),
    ],
    ids=["whole", "cut in a row", "followed by a log", "one inference", "the converter's", "cut after the title"],
)
def test_a_profile_has_only_the_times_that_were_measured(stderr, times):
    assert [layer.avg_ms for layer in layers_of(read_tables(stderr))] == times


def test_a_precision_build_gives_the_values_of_its_last_inference():
    table = recorded("precision_nb.err")
    measurement = measured(recorded("precision_nb.out"), table.replace("0.250000", "9.000000") + table)
    means = [0.151186, 0, None, 0.681506, 0.681506, 0.681506, None, -0.456573, -0.456573, 0.25]
    assert [layer.mean for layer in measurement.layer_values] == means
    last = {"operator": "softmax", "place": "x86/float/NCHW", "tensor": "save_infer_model/scale_0.tmp_0_1"}
    assert measurement.layer_values[-1] == LayerValues(**last, shape=[1, 4], mean=0.25, std=0.241361, growth=1.677406)
    assert measurement.warnings == ["this is a precision-profile build, whose timings mean nothing"]
    assert read_layer_values(table.partition("ave_grow_rate*")[2]) == []


def kernels(**targets):
    return [Kernel(operator, target) for operator, target in targets.items()]


NO_WITNESS = "no kernel list, partition dump or profile shows what was left on the CPU"
NO_DEVICE = "No avaliable device found for nnadapter"
# The offload that was asked for and what the run left; then the placement, the CPU's operators and the reasons.
PLACEMENTS = {
    "nothing was asked for": (
        None, {"kernels": kernels(conv2d="arm")}, "cpu", {}, ["only the CPU was asked for"],
    ),
    "the file offloads unasked": (
        None, {"kernels": kernels(conv2d="opencl", feed="host", io_copy_once="host", layout="arm", fetch="host")},
        "accelerator", {}, ["the .nb's kernels: 1 offloaded, 0 on the CPU"],
    ),
    "the file is for the CPU": (
        "opencl", {"kernels": kernels(conv2d="arm", io_copy="opencl")},
        "fallback", {"conv2d": 1}, ["the .nb's kernels: 0 offloaded, 1 on the CPU"],
    ),
    "the profile outranks the file": (
        "opencl", {"layers": layers_of(read_tables(OLD_OPENCL)), "kernels": kernels(conv2d="opencl")},
        "partial", {"softmax": 1},
        ["the profile's rows: 1 offloaded, 1 on the CPU", "the .nb's kernels: 1 offloaded, 0 on the CPU"],
    ),
    "the dump offloads all": (
        "nnadapter", {"stdout": recorded("nn_ok.out"), "stderr": recorded("nn_ok.err")}, "accelerator", {},
        [
            "the partition dump's 1 subgraphs: 1 offloaded, 0 on the CPU",
            "the fake_device HAL logged that it created a program",
        ],
    ),
    "the dump offloads some": (
        "nnadapter", {"stdout": recorded("nn_some_unsupported.out")},
        "partial", {"arg_max": 1, "cast": 1}, ["the partition dump's 1 subgraphs: 1 offloaded, 2 on the CPU"],
    ),
    "the dump offloads none": (
        "nnadapter", {"stdout": "subgraph clusters: 0"},
        "fallback", {}, ["the partition dump's 0 subgraphs: 0 offloaded, 0 on the CPU"],
    ),
    "the dump lost its graph": ("nnadapter", {"stdout": "subgraph clusters: 2"}, "unknown", {}, [NO_WITNESS]),
    "there is no device": ("nnadapter", {"stderr": NO_DEVICE}, "fallback", {}, [f"the binary said: {NO_DEVICE}"]),
    "the flag is only echoed": ("nnadapter", {"stdout": recorded("nn_nb_ok.out")}, "unknown", {}, [NO_WITNESS]),
}  # fmt: skip


@pytest.mark.parametrize("case", PLACEMENTS)
def test_placement_follows_the_most_direct_witness(case):
    offload, left, *wanted = PLACEMENTS[case]
    placement, evidence = judge_placement(offload, **{"stdout": "", "stderr": "", "kernels": [], "layers": [], **left})
    assert [placement, evidence.cpu_operators, evidence.reasons] == wanted


@pytest.mark.parametrize(
    ("stderr", "stamp", "placement"),
    [
        ("[I 1/ 2 cl_runtime.cc:9] device_type:CPU", "", "fallback"),
        ("", "Precision: FP32; Intel(R) CPU Runtime for OpenCL(TM), FULL_PROFILE; OpenCL 2.1; 18; ", "fallback"),
        ("[I 1/ 2 cl_runtime.cc:9] device_type:GPU", "", "accelerator"),
        ("", "", "accelerator"),
    ],
)
def test_opencl_kernels_count_as_offloaded_unless_their_device_is_a_cpu(stderr, stamp, placement):
    measurement, _ = read_run(0, FINISHED, stderr, "opencl", kernels(conv2d="opencl"))
    judge_opencl_device(measurement, stderr, stamp)
    assert measurement.placement == placement


@pytest.mark.parametrize(("top_2", "is_suspect"), [(0.8, False), (0.1, True)])
def test_validation_figures_are_kept_as_printed(top_2, is_suspect):
    measurement = measured(f"======= Accurancy Info =======\nTop-1 Accurancy: 0.7\nTop-2 Accurancy: {top_2}\n{TIMES}")
    assert measurement.details["validation"]["top_k"] == [0.7, top_2]
    assert any("not accuracies" in warning for warning in measurement.warnings) == is_suspect

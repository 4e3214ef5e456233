"""Synthetic samples of what `rknn_benchmark` and Rockchip's runtime print."""

from types import SimpleNamespace

import pytest

from device_agents.engines.rknn import rate
from orchestrator.backends.rknn.runtime.benchmark import BenchmarkLog, read_benchmark, read_report
from orchestrator.backends.rknn.runtime.logs import known_failure, read_versions, read_warnings, require_core_mask
from orchestrator.backends.rknn.runtime.profile import read_profile
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import JobError, NotApplicable
from orchestrator.results.layers import slowest_layers
from orchestrator.results.types import Output
from orchestrator.spec.playbook import JobSpec
from tests.backends.rknn.support import STAND_INS

BENCHMARK = """rknn_api/rknnrt version: 2.1.0 (abc@2020-01-02T03:04:05), driver version: 0.9.1
total weight size: 100, total internal size: 20
total dma used size: 300
input tensors:
  index=0, name=x, n_dims=4, dims=[1, 8, 6, 3], n_elems=144, fmt=NHWC, type=UINT8, qnt_type=AFFINE, zp=0
output tensors:
  index=0, name=head/a::b, n_dims=2, dims=[2, 5], n_elems=10, fmt=UNDEFINED, type=FP16, qnt_type=NONE, zp=0
  index=1, name=c, n_dims=1, dims=[7], n_elems=7, fmt=NCHW, type=INT8, qnt_type=AFFINE, zp=-3
custom string: none
Warmup ...
   0: Elapse Time = 8.00ms, FPS = 125.00
Begin perf ...
   0: Elapse Time = 5.00ms, FPS = 200.00
   1: Elapse Time = 2.50ms, FPS = 400.00
   2: Elapse Time = 4.00ms, FPS = 250.00
Avg Time 3.83ms, Avg FPS = 260.870
"""


@pytest.fixture
def read(project):
    def read(stdout, status=0):
        for name, content in {"status": str(status), "result.json": "{}", "stdout.log": stdout}.items():
            project.write(name, content)
        return read_benchmark(SimpleNamespace(spec=JobSpec(warmup=6, repeats=2)), LaunchFiles(project.folder))

    return read


def test_a_report_gives_its_tensors_times_and_memory():
    assert read_report(BENCHMARK) == BenchmarkLog(
        inputs=[{"name": "x", "shape": [1, 8, 6, 3], "layout": "NHWC", "type": "UINT8"}],
        outputs=[
            {"name": "head/a::b", "shape": [2, 5], "layout": "UNDEFINED", "type": "FP16"},
            {"name": "c", "shape": [7], "layout": "NCHW", "type": "INT8"},
        ],
        warmups_ms=[8],
        samples_ms=[5, 2.5, 4],
        memory_bytes={"weight": 100, "internal": 20, "dma": 300},
    )


def test_a_launch_leaves_out_the_extra_warm_up_and_ignores_the_models_custom_string(read):
    measurement = read(BENCHMARK.replace("string: none", "string: never fail!"))
    assert (measurement.samples_ms, measurement.latency.first, measurement.latency.avg) == ([2.5, 4], 8, 3.25)
    assert measurement.outputs == [
        Output(name="head/a::b", shape=[2, 5], count=10),
        Output(name="c", shape=[7], count=7),
    ]


@pytest.mark.parametrize(
    ("stdout", "status", "code", "message"),
    [
        (BENCHMARK.partition("   2:")[0], 0, "incomplete-output", "rknn_benchmark timed 1 of 2 inferences"),
        (BENCHMARK + "input missing!", 0, "crashed", "rknn_benchmark said 'input missing!'"),
        ("rknn run error -2", 255, "crashed", "rknn_benchmark said 'rknn run error -2', which means a timeout"),
        ("rknn_init fail! ret=-1", 255, "crashed", "rknn_benchmark said 'rknn_init fail! ret=-1'"),
        ("Invalid RKNN format\nrknn_init fail! ret=-6", 255, "bad-model", "the runtime cannot read the model"),
        ("", 139, "crashed", "rknn_benchmark was killed by SIGSEGV"),
    ],
    ids=["cut short", "status 0", "telling code", "general code", "known cause", "silent"],
)
def test_a_failed_launch_gives_its_cause(read, stdout, status, code, message):
    with pytest.raises(JobError) as caught:
        read(stdout, status)
    assert (caught.value.code, caught.value.message) == (code, message)


@pytest.mark.parametrize(
    ("log", "versions"),
    [
        (BENCHMARK.splitlines()[0], {"rknn-runtime": "2.1.0", "rknn-driver": "0.9.1"}),
        ("sdk:\n  API: 1.6.2b0 (abc)\n  DRV: 0.8.4", {"rknn-runtime": "1.6.2b0", "rknn-driver": "0.8.4"}),
        ("rknn-toolkit-lite2 version: 2.0.1", {"rknn-toolkit-lite2": "2.0.1"}),
        ("Driver Information, version: 0.8.1", {"rknn-driver": "0.8.1"}),
        ("Driver Information: version: 0.8.3", {"rknn-driver": "0.8.3"}),
        ("RKNPU driver: v0.9.4", {"rknn-driver": "0.9.4"}),
        ("toolkit version: 2.0.1", {}),
    ],
)
def test_versions_are_found_in_each_of_their_wordings(log, versions):
    assert read_versions(log) == versions


@pytest.mark.parametrize(
    ("log", "code", "message"),
    [
        ("Invalid RKNN model version 9", "bad-model", "the runtime is too old for model format 9"),
        (
            "This rknn model is for RK3562, but current platform is RK3576",
            "bad-model",
            "the model is for RK3562, and the chip is RK3576",
        ),
        ("unsupport cpu Erf op", "bad-model", "neither the NPU nor the runtime can run Erf"),
        (
            "librknnrt version: 2.1.0\nRKNPU driver: v0.4.2\nMismatch driver version",
            "missing-library",
            "the NPU driver is too old for the runtime (rknn-runtime 2.1.0, rknn-driver 0.4.2)",
        ),
        ("Can not find dynamic library", "missing-library", "RKNNLite cannot find librknnrt.so"),
        ("Please download the librknnrt.so", "missing-library", "RKNNLite cannot find librknnrt.so"),
        ("failed to open rknpu module", "missing-library", "the runtime cannot open the NPU"),
        ("failed to open rknn device", "missing-library", "the runtime cannot open the NPU"),
    ],
)
def test_the_runtimes_log_gives_the_cause_with_any_versions(log, code, message):
    error = known_failure(log)
    assert (error.code, error.message) == (code, message)


@pytest.mark.parametrize(
    ("log", "warnings"),
    [
        ("2.2.0 not match with rknn runtime version: 2.1.0", ["the model's toolkit and the runtime differ in version"]),
        ("recommend to upgrade the driver", ["the runtime recommends a newer NPU driver"]),
        ("Query dynamic range failed: RKNN_ERR_MODEL_INVALID", []),
    ],
)
def test_advice_is_at_most_a_warning(log, warnings):
    assert [warning.partition(". ")[0] for warning in read_warnings(log)] == warnings
    assert known_failure(log) is None


def test_a_models_custom_string_is_not_taken_for_the_complaint(project):
    project.write("status", "0")
    project.write("stdout.log", "custom string: never fail!\ninput missing!\n")
    with pytest.raises(JobError, match="said 'input missing!'"):
        read_benchmark(None, LaunchFiles(project.folder))


@pytest.mark.parametrize(
    ("prefix", "said"),
    [
        ("E RKNN: [01:02:03.456] ", "Not support core mask: 7, fallback to single core auto mode"),
        ("01-02 03:04:05.678  9  9 W RKNN    : ", "This model has not multicore config, fallback single core"),
        ("E RKNN: [01:02:03.456] ", "core mask = 1 is invalid for batch size: 4, fall back to CORE_AUTO mode"),
        ("", "failed to set core mask"),
        ("\x1b[1;33m", 'W "NPU_CORE_2" is not supported and will be automatically replaced with "NPU_CORE_0".'),
    ],
)
def test_each_way_of_ignoring_a_core_mask_is_quoted(prefix, said):
    with pytest.raises(NotApplicable) as caught:
        require_core_mask(f"{BENCHMARK}{prefix}{said}\n")
    assert caught.value.message == f"the runtime did not apply the core mask: {said}"
    require_core_mask(f"custom string: {said}")


def old_table(microseconds):
    return f"""\
ID OpType DataType Target InputShape OutputShape DDR Cycles NPU Cycles Total Cycles Time(us) MacUsage(%) FullName
1  InputOperator UINT8 CPU \\ (1,3,8,8)  0  0  0  7  \\  0.0%/0.0%/0.0% - Up:0.0%  0  0  1.00  InputOperator:a::b
2  Conv UINT8 NPU (1,3,8,8),(4) (1,4,8,8)  90  10  90  {microseconds}  2.47  100.0%/0.0%/0.0% - Up:0.0%  3  0  5.75
"""


def test_a_profile_averages_its_whole_tables_after_the_first():
    cut = old_table(1).rpartition("2  Conv")[0]
    first, conv = read_profile(old_table(9000) + old_table(100) + old_table(300) + cut)
    assert (first.name, first.details) == ("a::b", {"index": 1, "dtype": "UINT8", "output": "(1,3,8,8)"})
    assert (conv.operator, conv.name, conv.place, conv.avg_ms) == ("Conv", None, "NPU", 0.2)
    assert read_profile(old_table(9000))[1].avg_ms == 9
    assert read_profile(BENCHMARK) == []


def test_the_slowest_layers_show_what_they_take_and_give():
    (slowest,) = slowest_layers(read_profile((STAND_INS / "rknn_layers.txt").read_text()), 1)
    assert slowest.shapes == "(1,3,4,2) -> (1,3,4,2)"


def test_an_inference_at_the_edge_of_the_timed_window_counts_in_part():
    assert rate([(0, 1), (1, 3), (3, 4), (4, 8), (8, 9)], 2, 6) == (0.5 + 1 + 0.5) / 4

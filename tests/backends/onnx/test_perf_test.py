from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from orchestrator.backends.onnx.runtime.perf_test import read_perf_test, read_summary
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import JobError
from orchestrator.spec.playbook import JobSpec
from tests.backends.onnx.support import as_ort
from tests.support import doubling_model, needs_recordings, published

STAND_IN = Path(__file__).parents[2] / "stand_ins/onnxruntime_perf_test"


@pytest.fixture
def run(project, android):
    def run(**job):
        model = doubling_model(project.folder / "my net.onnx")
        job = {"model": model, "warmup": 3, "repeats": 4, "launches": 2, "collect": ["given-flags"], **job}
        return project.result(job, {"phone": {**android.entry, "kit": "ort"}}, kits={"ort": [STAND_IN]})

    return run


def test_a_phone_without_python_gives_samples_less_the_warm_up(project, run):
    data = ".orch/model/test_data_set_0/input_0.pb"
    inputs = [{"data": project.write("x.txt", "1 2 3 4")}]
    result = run(options={"threads": 2, "optimization": "basic"}, inputs=inputs, collect=["given-flags", data])
    assert result.launches[0].samples_ms == pytest.approx([3, 4, 5, 6])
    assert (result.latency_ms.init, result.latency_ms.first, result.peak_memory_mb) == (250, 12, 50)
    assert (result.verdict.placement, result.verdict.accuracy) == ("cpu", "unchecked")
    assert "cpu_percent" not in result.details["perf_test"]
    assert "-m times -e cpu -o 1 -x 2 -r 6" in Path(result.artifacts, "given-flags").read_text()
    tensor = onnx.load_tensor(Path(result.artifacts, data))
    assert tensor.name == "x"
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(tensor), [[1, 2, 3, 4]])


@pytest.mark.parametrize(("ran_on", "placement"), [("Nnapi", "accelerator"), ("CPU", "fallback")])
def test_a_separate_profile_shows_where_it_ran(run, ran_on, placement):
    options = {"providers": "nnapi", "provider_options": {"nnapi": {"NNAPI_FLAG_USE_FP16": True}}}
    result = run(options=options, env={"PROFILE_PROVIDER": f"{ran_on}ExecutionProvider"})
    calls = Path(result.artifacts, "given-flags").read_text().splitlines()
    assert [" -p " in call for call in calls] == [False, True, False]
    assert "-e nnapi -o 99 -i NNAPI_FLAG_USE_FP16" in calls[0]
    assert result.verdict.placement == placement


def test_a_provider_that_the_build_lacks_is_named(run):
    assert run(options={"providers": "qnn"}).error.message == "this build lacks QNN"


def test_an_old_build_finds_its_inputs_and_says_which_flag_it_lacks(run):
    assert run(env={"OLD_BUILD": 1}).status == "ok"
    error = run(env={"OLD_BUILD": 1}, options={"session_config": {"a": 1}}).error
    assert (error.code, error.message) == ("unsupported-option", "this build of onnxruntime_perf_test has no -C")


def test_a_provider_that_the_program_has_dropped_is_named(run):
    error = run(options={"providers": "rocm"}).error
    assert (error.code, "does not take -e rocm" in error.message) == ("unsupported-option", True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"providers": "cann"}, "use CANNExecutionProvider"),
        ({"providers": "rknpu"}, "use RknpuExecutionProvider"),
        ({"session_config": {"a": "b c|d"}}, "take the setting 'a: b c|d'"),
        ({"custom_op_libraries": ["a.so", "b.so"]}, "load several libraries"),
    ],
)
def test_what_the_program_cannot_take_skips_the_job(project, run, options, cause):
    for name in ("a.so", "b.so"):
        project.write(name, name)
    result = run(options=options)
    assert (result.status, cause in result.error.message) == ("skipped", True)


def test_an_ort_model_session_entries_and_custom_operators_are_passed_on(project, run):
    model = as_ort(doubling_model(project.folder / "source.onnx"))
    library = project.write("lib/my ops.so", "operators")
    result = run(model=model, options={"session_config": {"a.b": True, "c": "d;e"}, "custom_op_libraries": library})
    assert result.status == "ok", result.error
    flags = Path(result.artifacts, "given-flags").read_text()
    assert "-C a.b|1 c|d;e -R ./my ops.so -r 6 -s .orch/model/orch-model.ort" in flags


RECENT = """Session creation time cost: 0.5 s
First inference time cost: 9 ms
Total inference time cost: 0.016 s
Total inference requests: 4
Average inference time cost total: 4.000000 ms
Avg CPU usage: 50 %
Peak working set size: 2048 bytes
Min Latency: 5e-04 s
Max Latency: 0.008 s
P50 Latency: 0.003 s
P90 Latency: 0.005 s
P999 Latency: 0.007 s
P99 Latency: 0.006 s
"""
OLD = "Session creation time cost:2 s\nAverage inference time cost:1.5 ms\nAvg CPU usage:-nan %\n"


def test_a_summarys_times_are_all_in_milliseconds():
    wanted = {"init_ms": 500, "first_ms": 9, "runs": 4, "avg_ms": 4, "cpu_percent": 50, "peak_bytes": 2048}
    wanted |= {"min_ms": 0.5, "max_ms": 8, "p50_ms": 3, "p90_ms": 5, "p99_ms": 6}
    assert read_summary(RECENT) == pytest.approx(wanted)


def test_an_old_summary_gives_only_the_figures_that_it_has():
    assert read_summary(OLD) == {"init_ms": 2000, "avg_ms": 1.5}


@pytest.mark.parametrize(
    ("status", "stderr", "code", "message"),
    [
        (255, "Load model from m.onnx failed: bad opset", "bad-model", "Load model from m.onnx failed: bad opset"),
        (255, "E: Could not find an implementation for Erf", "bad-model", "Could not find an implementation for Erf"),
        (255, "Run failed: bad rank", "crashed", "inference failed: bad rank"),
        (139, "", "crashed", "onnxruntime_perf_test was killed by SIGSEGV"),
        (0, "", "incomplete-output", "onnxruntime_perf_test recorded 1 of 2 inferences"),
    ],
)
def test_a_failed_launch_gives_its_cause(project, status, stderr, code, message):
    for name, content in {"status": str(status), "stderr.log": stderr, "samples.csv": "m,0.002,2048,50,0\n"}.items():
        project.write(name, content)
    with pytest.raises(JobError) as caught:
        read_perf_test(SimpleNamespace(spec=JobSpec(warmup=1, repeats=2)), LaunchFiles(project.folder))
    assert (caught.value.code, caught.value.message) == (code, message)


class TestPublished:
    pytestmark = needs_recordings

    def test_a_recent_summary(self):
        wanted = {"init_ms": 217.932, "first_ms": 196, "runs": 5, "avg_ms": 98.961997, "min_ms": 95.8204}
        wanted |= {"max_ms": 101.519, "p50_ms": 99.5086, "peak_bytes": 271122432}
        summary = read_summary(published("ort_perf_android"))
        assert {name: summary[name] for name in wanted} == pytest.approx(wanted)

    def test_an_old_summary(self):
        wanted = {"init_ms": 127.918, "runs": 10, "avg_ms": 144.871, "cpu_percent": 68, "peak_bytes": 158171136}
        assert read_summary(published("ort_perf_v1.3")) == pytest.approx(wanted)


def test_a_loop_too_short_to_measure_the_cpus_load_still_gives_samples(project):
    for name, text in {"status": "0", "samples.csv": "m,0.001,2048,-1,0\nm,0.002,2048,-1,1\n"}.items():
        project.write(name, text)
    job = SimpleNamespace(spec=JobSpec(warmup=0, repeats=2))
    assert read_perf_test(job, LaunchFiles(project.folder)).samples_ms == [1, 2]

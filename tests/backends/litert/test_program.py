"""`benchmark_model` in a kit, as a stand-in whose model returns its input."""

from pathlib import Path

import numpy as np
import pytest

from orchestrator.backends.litert.program.printout import read_peak_memory, read_profile, read_state, read_timing
from tests.backends.litert.support import doubling, two_signatures
from tests.properties.damage import damaged_text, for_all
from tests.support import output_of

STAND_IN = Path(__file__).parents[2] / "stand_ins/benchmark_model"
X = np.float32([[0, 0.5, 1, 1.5]])


@pytest.fixture
def run(project):
    np.save(project.folder / "x.npy", X)

    def result(options=None, device=None, kit=STAND_IN, **keys):
        job = {"model": doubling(project.folder / "my: net.tflite"), "runtime": "litert", "options": options or {}}
        job |= {"launches": 1, "repeats": 7, "inputs": [{"data": "x.npy"}], "check": {"golden": ["x.npy"]}}
        entry = {**(device.entry if device else {"url": "local://"}), "kit": "lite"}
        return project.result({**job, "collect": ["given-flags"], **keys}, {"one": entry}, kits={"lite": [kit]})

    return result


def calls_of(result):
    return Path(result.artifacts, "given-flags").read_text().splitlines()


def test_a_phone_runs_the_program_under_the_name_of_its_download(run, project, android):
    download = project.write("android_aarch64_benchmark_model", STAND_IN.read_bytes(), 0o755)
    options = {"gpu": True, "threads": 3, "profile": True, "delegate_options": {"gpu_backend": "cl"}}
    result = run(options, android, download, env={"TAKES": 2}, launches=2, warmup=1)
    assert (result.environment, result.verdict.placement, result.verdict.accuracy) == ("kit", "accelerator", "match")
    figures = {"init": 12.5, "first": 9, "min": 1, "max": 4, "avg": 2.0005, "p50": 1.9, "p90": None, "p99": None}
    assert result.latency_ms.model_dump() == figures
    assert (result.peak_memory_mb, result.details["p95_ms"], result.details["xnnpack"]) == (31.5, 3.9, False)
    assert [(layer.operator, layer.avg_ms) for layer in result.profile] == [("MUL", 0.5)]
    assert ["profiling" in call for call in calls_of(result)] == [False, True, False]
    for flag in ("--num_threads=3", "--gpu_backend=cl", "--gpu_precision_loss_allowed=true"):
        assert flag in calls_of(result)[0].split()


def test_wrong_outputs_fail_the_job_at_the_limits_of_its_precision(run, project):
    np.save(project.folder / "y.npy", -X)
    result = run({"gpu": True, "gpu_precision": "fp32"}, env={"TAKES": 2}, check={"golden": ["y.npy"]})
    assert (result.error.code, result.evidence.accuracy.precision) == ("wrong-output", "float")


@pytest.mark.parametrize(("gpu", "takes", "reported"), [(True, 2, "fp16"), (True, 0, None), (False, 0, None)])
@pytest.mark.slow
def test_a_gpus_precision_is_reported_only_if_one_ran(run, gpu, takes, reported):
    result = run({"gpu": gpu}, env={"TAKES": takes}, allow_fallback=True)
    assert (result.settings["options"] | result.details).get("gpu_precision") == reported


def test_a_signatures_outputs_have_the_shape_that_the_program_reports(run, project):
    np.save(project.folder / "x.npy", np.tile(X, (5, 1)))
    result = run({"signature": "triple"}, model=two_signatures(project.folder / "s.tflite"), warmup=0)
    assert (result.verdict.placement, result.details["xnnpack"], result.latency_ms.first) == ("cpu", True, 4)
    np.testing.assert_array_equal(output_of(result), np.tile(X, (5, 1)))


@pytest.mark.parametrize(
    ("options", "env", "placement", "left"),
    [
        ({"gpu": True, "xnnpack": False}, {"TAKES": 1}, "partial", {"MUL": 1}),
        ({"gpu": True}, {"TAKES": 0}, "fallback", {}),
        ({"gpu": True}, {}, "fallback", {}),
        ({"delegate": "NNAPI", "delegate_options": "nnapi_accelerator_name=nnapi-reference"}, {"TAKES": 2}, "cpu", {}),
        ({"delegate": "npu"}, {"BUILD": "compiled", "TAKES": 2}, "accelerator", {}),
        ({"gpu": True}, {"BUILD": "compiled", "TAKES": 1}, "partial", {}),
        ({"delegate": "npu"}, {"BUILD": "compiled"}, "fallback", {}),
    ],
)
@pytest.mark.slow
def test_an_accelerator_gets_credit_only_for_what_it_took(run, options, env, placement, left):
    result = run(options, env=env)
    assert (result.verdict.placement, result.evidence.placement.cpu_operators) == (placement, left)
    assert (result.error and result.error.code) == ("cpu-fallback" if placement == "fallback" else None)


def test_a_delegates_library_is_pushed_with_its_settings(run, project):
    options = {"delegate": project.write("libnpu.so", "x"), "delegate_options": {"backend_type": "htp", "level": 2}}
    result = run(options, env={"TAKES": 2})
    assert result.verdict.placement == "accelerator"
    assert "=./libnpu.so --external_delegate_options=backend_type:htp;level:2" in calls_of(result)[0]


@pytest.mark.parametrize(("build", "why"), [("old", "saved no outputs"), ("compiled", "makes up its own inputs")])
def test_a_build_that_gives_no_outputs_is_timed_and_says_so(run, build, why):
    result = run({"profile": True}, env={"BUILD": build})
    assert (result.status, result.latency_ms.avg, result.verdict.accuracy) == ("ok", 2.0005, "unchecked")
    assert why in result.evidence.accuracy.reason
    assert len(result.profile) == 1


@pytest.mark.parametrize(
    ("options", "env", "words"),
    [
        ({"delegate": "npu"}, {}, "has no --use_npu"),
        ({"xnnpack": False}, {"BUILD": "compiled"}, "has no --use_xnnpack"),
        ({"gpu": True, "delegate_options": {"gpu_bakend": "cl"}}, {"NO_HELP": 1}, "has no --gpu_bakend"),
        ({"gpu": True, "delegate_options": {"num_runs": 1}}, {}, "orch sets --num_runs itself"),
        ({"delegate": "libnpu.so", "delegate_options": {"cache": "a:b"}}, {}, "would drop the setting 'cache: a:b'"),
        ({"delegate": "libnpu.so"}, {}, "cannot load the delegate libnpu.so: dlopen failed"),
        ({"gpu": True}, {"TAKES": "refuses"}, "Failed to apply GPU delegate: ERROR: TfLiteGpuDelegate Init: No shader"),
    ],
)
@pytest.mark.slow
def test_a_setting_that_was_not_applied_fails_the_job(run, options, env, words):
    result = run(options, env=env)
    assert result.status == "failed"
    assert words in result.error.message


def test_a_program_that_cannot_resize_is_not_timed_at_another_shape(run, project):
    model = doubling(project.folder / "dynamic.tflite", (None, 4))
    result = run(model=model, inputs=[{"shape": [5, 4]}], check=False, env={"BUILD": "compiled"})
    assert "cannot resize 'x:0' from [1, 4] to [5, 4]" in result.error.message


def test_runs_that_all_took_the_same_time_and_long_ones_are_read():
    same = read_timing("count=0\ncount=3 curr=20(all same)\n").latency
    assert (same.first, same.min, same.max, same.avg, same.p50) == (0.02, 0.02, 0.02, 0.02, None)
    assert read_timing("count=1 curr=1\ncount=2 first=1 curr=3 min=1 max=3 avg=1.25e+06 std=1\n").latency.avg == 1250
    assert read_timing("count=1 curr=1\n") is None


def test_an_old_profile_and_a_delegates_own_operators_are_read():
    head = "== Run Order ==\n\t[node type]\t[start]\t[avg ms]\t[times called]\t[Name]\n"
    log = f"{head}\tADD\t0.0\t0.25\t2\t[a]:0\n\n{head}\tDelegateOpInvoke\t0.0\t1.5\t1\tDelegate/conv:3\n\n"
    found = [(layer.operator, layer.place, layer.avg_ms) for layer in read_profile(log)]
    assert found == [("ADD", "CPU", 0.5), ("conv", "delegate", 1.5)]


LOG = """Initialized session in 12.5ms.
count=1 curr=9000
count=7 first=4000 curr=1000 min=1000 max=4000 avg=2000.5 std=300 p5=1100 median=1900 p95=3900
Overall peak memory footprint (MB) via periodic monitoring: 31.5
== Run Order ==
\t[node type]\t[avg ms]\t[times called]\t[Name]
\tADD\t0.25\t2\t[a]:0

--Subgraph-0 has 3 tensors and 2 nodes--
Tensor   2 y kTfLiteFloat32 kTfLiteArenaRw 16 / 0.00 [1,4] [64, 80)
Tensor   3 n kTfLiteInt32 kTfLiteDynamic 4 / 0.00 (null) [-1, -1)
"""


def test_the_shapes_of_tensors_and_scalars_are_read():
    assert read_state(LOG, 0).shapes == {2: (1, 4), 3: ()}


@for_all(damaged_text(LOG))
@pytest.mark.slow
def test_a_damaged_log_gives_sound_figures_or_none(log):
    timing = read_timing(log)
    figures = [read_peak_memory(log), *(timing.latency.model_dump().values() if timing else [])]
    assert all(0 <= figure < np.inf for figure in figures if figure is not None)
    assert all(layer.place in ("CPU", "delegate") for layer in read_profile(log))
    assert all(size >= 0 for shape in read_state(log, 0).shapes.values() for size in shape)

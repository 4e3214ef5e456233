"""The real wheel, and a real benchmark_bin if ORCH_TEST_PADDLE_KIT names a folder or build tree with an x86 one."""

import os

import pytest

from tests.backends.paddle.support import MODELS, NB, TINY_OF_ONES
from tests.support import output_of

REAL_KIT = os.environ.get("ORCH_TEST_PADDLE_KIT")
ONES = {"inputs": [{"range": [1, 1]}], "launches": 1}
LAYOUTS = {
    "combined": {"model": MODELS / "tiny", **ONES},
    "uncombined": {"model": MODELS / "tiny_dir", **ONES},
    "nb": {"model": NB / "tiny.nb", **ONES},
}


def assert_tiny_is_right(results):
    for result in results:
        assert result.status == "ok", result.error
        assert output_of(result).tolist() == [pytest.approx(TINY_OF_ONES, abs=1e-5)]
        assert result.verdict.placement == "cpu"


@pytest.mark.toolchain
def test_the_wheel_runs_every_layout_over_ssh(project, openssh, toolchain):
    jobs = {**LAYOUTS, "converted here": {**LAYOUTS["combined"], "prepare": ["paddle-opt"]}}
    results = project.run(jobs, {"board": {**openssh.entry, "python": toolchain("paddlelite")}})
    assert_tiny_is_right(results)
    assert all(result.latency_ms.p50 > 0 for result in results)
    assert [step.step for step in results[-1].build] == ["paddle-opt"]


@pytest.mark.toolchain
def test_this_machine_uses_the_toolchain_and_integer_tensors_are_right(project, toolchain):
    toolchain("paddlelite")
    inputs = [{"data": project.write("x.txt", "0 1 2 3")}] * 3
    result = project.ok({"model": MODELS / "ints", "inputs": inputs, "launches": 1})
    assert (output_of(result, 0).tolist(), output_of(result, 1).tolist()) == ([[0, 3, 6, 9]], [3])


@pytest.mark.toolchain
def test_the_wheel_explains_an_abort_and_never_claims_threads(project, toolchain):
    jobs = {"abort": {"model": MODELS / "unsupported"}, "threads": {**LAYOUTS["nb"], "options": {"threads": 4}}}
    abort, threads = project.run(jobs, toolchains={"paddlelite": toolchain("paddlelite")})
    assert (abort.error.code, abort.error.message) == ("bad-model", "Paddle Lite does not support 'lgamma'")
    assert (threads.status, threads.error.message) == ("skipped", "the paddlelite wheel cannot apply threads=4")


@pytest.mark.optional
@pytest.mark.skipif(not REAL_KIT, reason="ORCH_TEST_PADDLE_KIT is not set")
@pytest.mark.parametrize("python", ["python3", "none"])
def test_a_real_binary_runs_every_layout(project, openssh, python):
    device = {**openssh.entry, "kit": "real", "python": python}
    jobs = {name: {**job, "check": False} for name, job in LAYOUTS.items()}
    results = project.run(jobs, {"board": device}, kits={"real": {"root": os.path.abspath(REAL_KIT)}})
    assert_tiny_is_right(results)
    assert all("benchmark_bin_version" in result.details["runtime"] for result in results)

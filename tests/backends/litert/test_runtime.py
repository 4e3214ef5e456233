"""The real LiteRT, on `local://`."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.backends.litert.support import (
    ADD,
    RANK,
    doubling,
    quantized_doubling,
    save_tflite,
    tensor,
    two_signatures,
    two_steps,
)
from tests.support import output_of, unpacked

pytestmark = pytest.mark.toolchain

X = np.float32([[0, 0.5, 1, 1.5]])


@pytest.fixture
def run(project, toolchain):
    toolchain("litert")
    np.save(project.folder / "x.npy", X)

    def result(make, options=None, **keys):
        model = make(project.folder / "m.tflite")
        job = {"model": model, "runtime": "litert", "launches": 1, "repeats": 3, "inputs": [{"data": "x.npy"}]}
        return project.result({**job, "options": options or {}, **keys})

    return result


@pytest.mark.parametrize(("xnnpack", "place"), [(True, "XNNPACK"), (False, "CPU")])
def test_a_file_runs_as_it_is_with_the_kernels_that_were_asked_for(run, xnnpack, place):
    result = run(two_steps, {"xnnpack": xnnpack, "profile": True})
    assert (result.verdict.placement, result.verdict.accuracy, result.build) == ("cpu", "match", [])
    assert result.details == {"threads": 1, "xnnpack": xnnpack}
    assert [layer.place for layer in result.profile] == [place, place]
    np.testing.assert_allclose(output_of(result), (2 * X) ** 2)


def test_the_thread_count_takes_and_numpy_adds_no_threads(run):
    def threads_with(count):
        result = run(doubling, {"threads": count})
        rows = (unpacked(result) / "launch-1/sensors.log").read_text().splitlines()
        return len({row.split("|")[1] for row in rows if row.startswith("timed|thread ")})

    assert (threads_with(1), threads_with(3)) == (1, 3)


def test_a_signature_runs_under_its_own_names_at_the_jobs_shape(run, project):
    np.save(project.folder / "batch.npy", np.tile(X, (5, 1)))
    options = {"signature": "triple", "profile": True}
    result = run(two_signatures, options, inputs=[{"name": "value", "data": "batch.npy"}])
    assert (result.verdict.accuracy, result.outputs[0].name, len(result.profile)) == ("match", "product", 1)
    np.testing.assert_allclose(output_of(result), np.tile(3 * X, (5, 1)))


def test_quantized_ends_are_integers_unless_the_job_asks_for_real_numbers(run, project):
    raw = run(quantized_doubling, inputs=[])
    assert (raw.verdict.accuracy, raw.outputs[0].dtype) == ("match", "int8")
    for check in ({}, {"reference": doubling(project.folder / "float.tflite")}):
        real = run(quantized_doubling, {"dequantize": True}, check=check)
        assert real.verdict.accuracy == "match"
        np.testing.assert_allclose(output_of(real), 2 * X, atol=0.02)


def test_a_data_set_of_real_numbers_is_quantized_as_the_timed_input_is(run, project):
    samples = np.eye(4, dtype="float32") * 0.5
    np.savez(project.folder / "val.npz", x=samples, labels=2 * samples)
    project.write("near.py", "def near(outputs, label):\n    return abs(outputs[0] - label).max() < 0.02\n")
    result = run(quantized_doubling, {"dequantize": True}, evaluate={"data": "val.npz", "metric": "near.py:near"})
    assert (result.error, result.evaluation.value) == (None, 1)


def test_an_operator_that_litert_lacks_is_named(run):
    graph = [tensor("x", [1, 4]), tensor("y", [1, 4])], [0], [1], [("MyOp", [0], [1])]
    error = run(lambda path: save_tflite(path, graph)).error
    assert error.code == "bad-model"
    assert "MyOp" in error.message


@pytest.fixture(scope="module")
def delegate(tmp_path_factory):
    library = tmp_path_factory.mktemp("delegate") / "libnpu.so"
    source = Path(__file__).parents[2] / "stand_ins/litert_delegate.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


@pytest.mark.parametrize(
    ("settings", "xnnpack", "placement", "left"),
    [
        ({"nodes": 2}, True, "accelerator", {}),
        ({"nodes": 1}, True, "partial", {}),
        ({"nodes": 1}, False, "partial", {"MUL": 1}),
        ({"nodes": 0}, True, "fallback", {}),
        ({"nodes": 2, "backends": "CpuAcc"}, True, "cpu", {}),
    ],
)
def test_a_delegate_gets_credit_for_the_nodes_that_it_took(run, delegate, settings, xnnpack, placement, left):
    result = run(two_steps, {"delegate": delegate, "delegate_options": settings, "xnnpack": xnnpack}, check=False)
    assert (result.verdict.placement, result.evidence.placement.cpu_operators) == (placement, left)
    assert (result.error and result.error.code) == ("cpu-fallback" if placement == "fallback" else None)


def test_a_delegate_that_computes_nothing_or_does_not_load_fails_the_job(run, delegate):
    assert run(two_steps, {"delegate": delegate, "delegate_options": {"nodes": 2}}).error.code == "wrong-output"
    assert "unknown setting" in run(two_steps, {"delegate": delegate, "delegate_options": {"a": 1}}).error.message


def test_a_device_with_no_gpu_fails_the_job(run):
    error = run(doubling, {"gpu": True}, env={"VK_ICD_FILENAMES": "/none.json"}).error
    assert (error.code, error.message) == ("missing-library", "LiteRT found no GPU that it can use: No adapters found")


def test_a_software_gpu_is_the_cpu(run, lavapipe):
    assert "took the whole graph, but it is software" in run(two_steps, {"gpu": True}, env=lavapipe).error.message
    split = run(lambda path: two_steps(path, RANK), {"gpu": True}, env=lavapipe)
    assert "took 1 operators, and left 1" in split.error.message
    allowed = run(two_signatures, {"gpu": True, "signature": "triple"}, env=lavapipe, allow_fallback=True)
    assert (allowed.verdict.placement, allowed.verdict.accuracy) == ("fallback", "match")
    assert "llvmpipe" in allowed.details["gpu"]


def test_a_file_with_no_runtime_still_runs_on_onnx_runtime_with_a_notice(run, toolchain):
    toolchain("tensorflow")
    graph = [tensor("x:0", [1, 4]), tensor("y:0", [1, 4])], [0], [1], [(ADD, [0, 0], [1])]
    unnamed, named = (run(lambda path: save_tflite(path, graph), runtime=name) for name in (None, "onnxruntime"))
    assert (unnamed.runtime, unnamed.verdict.accuracy) == ("onnxruntime", "match"), unnamed.error
    assert ["runtime: litert" in " ".join(one.warnings) for one in (unnamed, named)] == [True, False]


def test_a_failed_conversion_is_blamed_on_the_converter(run, toolchain):
    toolchain("tensorflow")
    graph = [tensor("x", [1, 4]), tensor("y", [1, 4])], [0], [1], [("MyOp", [0], [1])]
    error = run(lambda path: save_tflite(path, graph), runtime=None).error
    assert (error.code, error.message.partition(":")[0]) == ("build-failed", "tensorflow-to-onnx failed")
    assert "runtime: litert" in error.fix

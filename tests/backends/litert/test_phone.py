"""The real LiteRT, brought to the lab's phone."""

import numpy as np

from tests.backends.litert.support import doubling


def test_a_phone_with_no_python_runs_and_profiles_a_tflite_file(project, android, provision_also):
    provision_also("litert")
    np.save(project.folder / "x.npy", np.float32([[1, 2, 3, 4]]))
    np.save(project.folder / "y.npy", np.float32([[2, 4, 6, 8]]))
    job = {"model": doubling(project.folder / "m.tflite"), "runtime": "litert", "launches": 1, "repeats": 7}
    job |= {"inputs": [{"data": "x.npy"}], "check": {"golden": ["y.npy"]}, "options": {"profile": True}}
    result = project.ok(job, android)
    assert (result.environment, result.versions["litert"]) == ("provisioned", "2.4.1")
    assert (result.verdict.placement, result.verdict.accuracy) == ("cpu", "match")
    assert len(result.launches[0].samples_ms) == 7
    assert min(result.latency_ms.init, result.latency_ms.p99, result.peak_memory_mb) > 0
    assert [layer.place for layer in result.profile] == ["XNNPACK"]


def test_a_gpu_job_is_never_given_a_runtime_for_the_cpu(project, android):
    job = {"model": doubling(project.folder / "m.tflite"), "runtime": "litert", "options": {"gpu": True}}
    result = project.result(job, android)
    assert result.status == "skipped"
    assert "runs on the CPU only" in result.error.fix

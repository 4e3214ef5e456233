import pytest

from orchestrator.backends.onnx.runtime.placement import judge_placement
from orchestrator.backends.onnx.runtime.profile import read_profile
from orchestrator.runtimes.base import Measurement
from tests.support import doubling_model


def full(name):
    return f"{name}ExecutionProvider"


@pytest.mark.parametrize(
    ("asked", "settings", "places", "placement"),
    [
        ("CUDA", {}, "CUDA CUDA", "accelerator"),
        ("CUDA", {}, "CUDA CPU", "partial"),
        ("CUDA", {}, "CPU CPU", "fallback"),
        ("Xnnpack", {}, "Xnnpack CPU", "cpu"),
        ("Xnnpack", {}, "CPU CPU", "fallback"),
        ("Nnapi", {"NNAPI_FLAG_CPU_ONLY": "true"}, "Nnapi Nnapi", "cpu"),
        ("Nnapi", {"NNAPI_FLAG_CPU_ONLY": "false"}, "Nnapi Nnapi", "accelerator"),
        ("QNN", {"backend_type": "cpu"}, "QNN QNN", "cpu"),
        ("QNN", {"backend_path": "/vendor/lib/libQnnCpu.so"}, "QNN CPU", "cpu"),
        ("QNN", {"backend_path": "QnnCpu.d/libQnnHtp.so"}, "QNN QNN", "accelerator"),
        ("CoreML", {"MLComputeUnits": "CPUOnly"}, "CoreML CoreML", "cpu"),
        ("CoreML", {"MLComputeUnits": "CPUAndGPU"}, "CoreML CoreML", "accelerator"),
        ("OpenVINO", {"device_type": "CPU_FP32"}, "OpenVINO OpenVINO", "cpu"),
        ("OpenVINO", {"device_type": "MULTI:GPU.1,NPU"}, "OpenVINO OpenVINO", "accelerator"),
        ("OpenVINO", {"device_type": "AUTO:GPU,CPU"}, "OpenVINO OpenVINO", "unknown"),
        ("OpenVINO", {}, "OpenVINO OpenVINO", "unknown"),
        ("CUDA OpenVINO", {"device_type": "CPU"}, "OpenVINO OpenVINO", "fallback"),
    ],
)
def test_placement_follows_the_profile_and_the_providers_settings(asked, settings, places, placement):
    nodes = [*zip(["Conv", "ArgMax"], places.split(), strict=True), ("MemcpyToHost", "CUDA")]
    events = [
        {"cat": "Node", "name": f"{op}_kernel_time", "dur": 5, "args": {"op_name": op, "provider": full(place)}}
        for op, place in nodes
    ]
    providers = [full(name) for name in asked.split()]
    measurement = Measurement()
    judge_placement(measurement, [*providers, full("CPU")], {providers[-1]: settings}, {}, read_profile(events))
    assert measurement.placement == placement
    assert ("ArgMax" in measurement.evidence.cpu_operators) == (placement not in ("accelerator", "unknown"))


@pytest.mark.slow
def test_the_real_openvino_on_a_cpu_is_no_accelerator(project, wheels):
    job = {"model": doubling_model(project.folder / "m.onnx"), "launches": 1, "repeats": 3}
    job["env"] = {"PYTHONPATH": wheels / "openvino"}
    settings = {"named": {"device_type": "CPU"}, "default": {}, "absent": {"device_type": "GPU.9"}}
    named, default, absent = project.run(
        {
            name: job | {"options": {"providers": "openvino", "provider_options": {"openvino": one}}}
            for name, one in settings.items()
        }
    )
    for result in (named, default):
        assert (result.status, result.verdict.placement, result.verdict.accuracy) == ("ok", "cpu", "match")
        assert result.evidence.placement.reasons == [
            "the profile has 1 of 1 nodes on OpenVINOExecutionProvider",
            "OpenVINOExecutionProvider runs on the CPU, since its device_type is CPU",
        ]
    assert absent.error.code == "cpu-fallback"
    assert "is installed but did not start" in absent.error.message

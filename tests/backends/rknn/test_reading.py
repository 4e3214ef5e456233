"""`.rknn` files, and what Rockchip's programs print."""

import subprocess
from statistics import fmean

import pytest

from orchestrator.backends.rknn.runtime.benchmark import read_report
from orchestrator.backends.rknn.runtime.logs import known_failure, read_versions
from orchestrator.backends.rknn.runtime.monitor import monitored, read_monitor
from orchestrator.errors import InputError
from orchestrator.models.reading.opening import open_model
from tests.backends.rknn.support import rknn_bytes
from tests.support import needs_recordings, published


@pytest.mark.parametrize(("method", "quantized"), [("", False), ("layer", True)])
def test_a_file_tells_its_chip_and_the_inputs_that_the_npu_takes(project, method, quantized):
    model = open_model(project.write("net.rknn", rknn_bytes("RK3576", method)))
    assert (model.details["chips"], model.quantized) == (["rk3576"], quantized)
    assert (model.inputs[0].shape, model.outputs[0].shape) == (("batch", 4, 2, 3), (1, 3, 4, 2))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        *((rknn_bytes()[:size], "cut short") for size in (12, 70, -5)),
        (b"RKNN\0\0\0\0" + b"\xff" * 99, "damaged"),
        (b"CYPTRKNN" + bytes(99), "encrypted"),
    ],
    ids=range(5),
)
def test_a_broken_file_is_refused(project, content, said):
    with pytest.raises(InputError, match=f"is not an RKNN model: .*{said}"):
        open_model(project.write("net.rknn", content))


def test_the_monitor_keeps_the_peak_load_and_the_range_of_the_clock():
    log = "NPU load: 71%\nfrequency: 900000000 userspace\nNPU load:  0%\nfrequency: 300000000 userspace\n"
    assert read_monitor(log) == {"peak_load_percent": [71], "min_mhz": 300, "max_mhz": 900, "governor": "userspace"}
    assert read_monitor("\nfrequency:  \n") == {}


def test_the_monitor_samples_while_the_command_runs(project):
    load, log = project.write("sys/kernel/debug/rknpu/load", "NPU load: 90%"), project.write(".orch/out/npu.log", "")
    command = f"until grep -q 90% {log}; do sleep 0.05; done; echo 'NPU load: 0%' >{load}; exit 3"
    script = monitored(command).replace(" /sys/", " sys/")
    assert subprocess.run(["sh", "-c", script], cwd=project.folder, timeout=20).returncode == 3
    assert read_monitor(log.read_text()) == {"peak_load_percent": [90]}


class TestPublished:
    pytestmark = needs_recordings

    def test_a_benchmark_with_nine_outputs(self):
        text = published("rknn_benchmark_nine_outputs")
        report = read_report(text)
        assert read_versions(text) == {"rknn-runtime": "2.5.0", "rknn-driver": "0.9.8"}
        assert report.inputs == [{"name": "images", "shape": [1, 640, 640, 3], "layout": "NHWC", "type": "INT8"}]
        assert (len(report.outputs), report.outputs[1]["name"]) == (9, "onnx::ReduceSum_326")
        samples = report.samples_ms
        assert (len(report.warmups_ms), len(samples), min(samples), max(samples)) == (5, 50, 28.27, 29.09)
        assert (fmean(samples), 1000 / fmean(samples)) == pytest.approx((28.42, 35.181), abs=0.01)
        assert known_failure(text) is None

    def test_a_runtime_that_is_too_old(self):
        versions = "rknn-toolkit-lite2 2.3.0, rknn-runtime 1.3.0, rknn-driver 0.7.2"
        error = known_failure(published("rknnlite_runtime_too_old"))
        assert error.message == f"the runtime is too old for model format 6 ({versions})"

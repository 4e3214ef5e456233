"""`.rknn` files, and what Rockchip's programs print."""

import json
import struct
import subprocess
from statistics import fmean

import pytest

from orchestrator.backends.rknn.runtime.benchmark import read_report
from orchestrator.backends.rknn.runtime.logs import known_failure, read_versions
from orchestrator.backends.rknn.runtime.monitor import monitored, read_monitor
from orchestrator.errors import InputError
from orchestrator.models.data.inputs import resolve_inputs
from orchestrator.models.model import TensorInfo
from orchestrator.models.reading.opening import open_model
from orchestrator.spec.inputs import InputSpec
from tests.backends.rknn.support import rknn_bytes
from tests.support import needs_recordings, published


@pytest.mark.parametrize(("method", "quantized"), [("", False), ("layer", True)])
def test_a_file_tells_its_chip_and_the_inputs_that_the_npu_takes(project, method, quantized):
    model = open_model(project.write("net.rknn", rknn_bytes("RK3576", method)))
    assert (model.details["chips"], model.quantized) == (["rk3576"], quantized)
    assert (model.inputs[0].shape, model.outputs[0].shape) == (("batch", 4, 2, 3), (1, 3, 4, 2))


def inputs_of(model, **spec):
    return [(one.name, one.shape) for one in resolve_inputs([InputSpec(**spec)] if spec else [], model.inputs, 0)]


def test_an_early_file_tells_its_inputs_by_its_compiled_graph(project):
    model = open_model(project.write("net.rknn", rknn_bytes(method="layer", early=True)))
    assert (inputs_of(model), model.details["input_precisions"]) == ([(None, (1, 4, 2, 3))], ["8-bit"])
    assert inputs_of(model, name="image", shape=[4, 2, 3]) == [("image", (4, 2, 3))]


@pytest.mark.parametrize(("origin", "size"), [("tensorflow", [3, 8, 6, 1]), ("onnx", [8, 6, 3, 1])])
def test_a_file_of_toolkit_1_tells_shapes_and_leaves_a_jobs_own_inputs_alone(project, origin, size):
    tensors = [{"tensor_id": 0, "size": size, "dtype": {"qnt_type": "VSI_NN_QNT_TYPE_NONE"}}]
    links = [{"left": "input", "left_tensor_id": 0, "right_tensor_id": 0}]
    text = json.dumps({"ori_network_platform": origin, "norm_tensor": tensors, "graph": links}).encode()
    model = open_model(project.write("net.rknn", struct.pack("<8sQQQ", b"RKNN", 2, 0, len(text)) + text))
    assert inputs_of(model) == inputs_of(model, dtype="uint8") == [(None, (1, 6, 8, 3))]
    assert inputs_of(model, name="image", shape=[6, 8, 3]) == [("image", (6, 8, 3))]


def test_nameless_inputs_that_a_job_leaves_out_keep_their_shapes():
    declared = [TensorInfo("", shape=("batch", 8, 8, 1)), TensorInfo("", shape=("batch", 8, 8, 3))]
    inputs = resolve_inputs([InputSpec(dtype="uint8")], declared, 0)
    assert [(one.dtype, one.shape) for one in inputs] == [("uint8", (1, 8, 8, 1)), ("float32", (1, 8, 8, 3))]


def test_a_dynamic_file_takes_its_largest_shape_unless_given_another(project):
    model = open_model(project.write("net.rknn", rknn_bytes(shapes=[(1, 3, 4, 2), (1, 3, 2, 2)])))
    assert model.details["dynamic_shapes"] == [[[1, 4, 2, 3]], [[1, 2, 2, 3]]]
    assert inputs_of(model) == [("x", (1, 4, 2, 3))]
    assert inputs_of(model, shape=[1, 2, 2, 3]) == [("x", (1, 2, 2, 3))]


@pytest.mark.slow
def test_inspect_lists_a_dynamic_files_shapes(project):
    done = project.orch("model", "inspect", project.write("net.rknn", rknn_bytes(shapes=[(1, 3, 4, 2), (1, 3, 2, 2)])))
    assert (done.returncode, "[[1, 4, 2, 3]], [[1, 2, 2, 3]]" in done.stdout) == (0, True), done.stderr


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

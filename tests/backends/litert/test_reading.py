"""What orch knows of a `.tflite` file and of a job for it, with no LiteRT."""

import random
from contextlib import suppress

import pytest

from orchestrator.backends.litert.agent import read_agent
from orchestrator.backends.litert.placement import webgpu_delegation
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import InputError, JobError
from orchestrator.models.reading.opening import open_model
from tests.backends.litert.support import CUMSUM, doubling, quantized_doubling, save_tflite, tensor, two_signatures
from tests.models.samples import model_json


def test_inspect_shows_inputs_outputs_and_operators(project):
    tensors = [tensor("x", [None, 4]), tensor("axis", [], "int32", data=1), tensor("sum", [1, 4]), tensor("y", [1, 4])]
    save_tflite(project.folder / "m.tflite", (tensors, [0], [3], [(CUMSUM, [0, 1], [2]), ("MyOp", [2], [3])]))
    shown = model_json(project, "inspect", "m.tflite")
    assert shown["inputs"] == [{"name": "x", "dtype": "float32", "shape": [None, 4]}]
    assert shown["outputs"] == [{"name": "y", "dtype": "float32", "shape": [1, 4]}]
    assert (shown["operators"], shown["parameters"], shown["quantized"]) == ({"CUMSUM": 1, "MyOp": 1}, 1, False)


def test_scales_and_signatures_are_read(tmp_path):
    model = open_model(quantized_doubling(tmp_path / "q.tflite"))
    assert model.quantized
    assert model.details["quantization"] == {"x": "scale 0.01, zero -100", "y": "scale 0.04, zero -20"}
    assert open_model(two_signatures(tmp_path / "s.tflite")).details["signatures"] == ["double", "triple"]


def test_a_damaged_file_is_read_or_refused_and_a_cut_one_is_refused(tmp_path):
    path = two_signatures(tmp_path / "m.tflite")
    whole, chance = path.read_bytes(), random.Random(0)
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        path.write_bytes(damaged)
        with suppress(InputError):
            assert open_model(path).format == "tflite"
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="is not a TFLite model: it is cut short"):
        open_model(path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"signature": "serve"}, "has no signature 'serve'"),
        ({"gpu": True, "delegate": "libx.so"}, "each say where to run"),
        ({"delegate": "gpu"}, "set 'gpu: true'"),
        ({"delegate_options": {"a": 1}}, "no delegate to go to"),
        ({"gpu_precision": "fp16"}, "does nothing on the CPU"),
        ({"gpu_precision": "fp32", "delegate": "nnapi"}, "does not reach a delegate"),
        ({"threads": 0}, "threads"),
    ],
)
def test_an_option_that_could_not_be_applied_is_refused(project, options, words):
    with pytest.raises(InputError) as refusal:
        project.result({"model": doubling(project.folder / "m.tflite"), "runtime": "litert", "options": options})
    assert words in f"{refusal.value.message} {refusal.value.fix}"


def test_a_driver_that_is_too_old_is_not_taken_for_a_missing_one(project):
    """Debian 12's own Mesa makes LiteRT print this."""
    project.write("status", "1")
    log = "Warning: Vulkan shaderUniform*ArrayDynamicIndexing required.\n - While initializing adapter\n\n"
    project.write("stderr.log", f"{log}ERROR: Failed to initialize WebGPU environment: INTERNAL: No adapters found\n")
    with pytest.raises(JobError, match="driver lacks what LiteRT needs: Vulkan shaderUniform"):
        read_agent(None, LaunchFiles(project.folder))


ADAPTER = "Selected adapter: Mali-G610, arch=valhall, vendor=arm, backend=Vulkan, adapterType=Integrated GPU\n"
SOFTWARE = "Selected adapter: llvmpipe, arch=software, vendor=mesa, backend=Vulkan, adapterType=CPU / Software\n"
STARTED = "Initializing WebGPU-based API from graph.\n"
SPLIT = "1 operations will run on the GPU, and the remaining 1 operations will run on the CPU.\n"


@pytest.mark.parametrize(
    ("log", "took"),
    [
        (ADAPTER + STARTED, (True, True)),
        (ADAPTER + SPLIT + STARTED, (True, False)),
        (ADAPTER + "No operations will run on the GPU, and all 2 operations will run on the CPU.", (False, False)),
        (SOFTWARE + STARTED, (False, False)),
        (STARTED, None),
    ],
)
def test_the_gpu_gets_credit_only_for_what_the_log_shows(log, took):
    found = webgpu_delegation(log)
    assert (found and (found.took_some, found.took_all)) == took

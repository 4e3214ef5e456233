"""Jobs with the real library of onnxruntime-extensions, whose NegPos splits a tensor by sign."""

import onnx
import pytest
from onnx import helper

from orchestrator.backends.onnx.runtime.custom_operators import with_libraries
from orchestrator.backends.onnx.runtime.options import Options
from orchestrator.devices.bundle.files import gather
from orchestrator.errors import InputError
from orchestrator.models.checking.reference import NoReference, reference_outputs
from orchestrator.models.data.inputs import Input
from orchestrator.models.reading.opening import open_model
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.runtimes.base import Job
from orchestrator.spec.document import Map, Place
from orchestrator.spec.playbook import JobSpec
from tests.support import doubling_model, output_of, save_onnx

pytestmark = pytest.mark.slow


@pytest.fixture
def library(wheels):
    return next(wheels.glob("extensions/onnxruntime_extensions/*.so"))


@pytest.fixture
def job(project):
    nodes = [helper.make_node("NegPos", ["x"], ["low", "high"], domain="ai.onnx.contrib")]
    kind = ("FLOAT", [1, 4])
    path = save_onnx(project.folder / "m.onnx", nodes, {"x": kind}, {"low": kind, "high": kind})
    model = onnx.load(path)
    model.opset_import.append(helper.make_opsetid("ai.onnx.contrib", 1))
    onnx.save(model, path)
    return {"model": path, "inputs": [{"data": project.write("x.txt", "1 -2 3 -4")}], "launches": 1, "repeats": 3}


def test_a_library_from_the_host_or_the_kit_runs_the_model_and_its_reference(project, job, library, openssh):
    (project.folder / "kit").mkdir()
    (project.folder / "kit/libops.so").symlink_to(library)
    names = {"host": library, "kit": "libops.so", "typo": "libopz.so", "none": []}
    jobs = {name: job | {"options": {"custom_op_libraries": one, "profile": True}} for name, one in names.items()}
    devices = {"board": {**openssh.entry, "kit": "ops"}}
    host, kit, typo, none = project.run(jobs, devices, kits={"ops": ["kit/libops.so"]})
    for result in (host, kit):
        assert (result.status, result.verdict.accuracy, result.warnings) == ("ok", "match", []), result.error
        assert (output_of(result, 0).tolist(), output_of(result, 1).tolist()) == ([[0, -2, 0, -4]], [[1, 0, 3, 0]])
        assert [layer.operator for layer in result.profile] == ["NegPos"]
    assert (typo.error.code, "libopz.so" in typo.error.message) == ("missing-library", True)
    assert (none.error.code, "'custom_op_libraries'" in none.error.fix) == ("bad-model", True)


def test_a_library_that_the_device_cannot_load_is_named(project, job):
    error = project.result(job | {"options": {"custom_op_libraries": project.write("bad.so", "no library")}}).error
    assert error.code == "missing-library"
    assert error.message.startswith("cannot load the custom operators in bad.so")


def test_a_library_that_the_host_cannot_load_matters_only_to_a_model_that_needs_it(project, job):
    foreign = project.write("arm.so", "for another processor")
    options = Options.parse(Map(Place("test"), {"custom_op_libraries": "arm.so"}), project.folder)
    custom, plain = open_model(job["model"]), open_model(doubling_model(project.folder / "plain.onnx"))
    loaded = with_libraries(Job("job", {}, JobSpec(), options, {}, custom, reference=plain), gather([foreign]))
    given = [Input("x", "float32", (1, 4), project.folder / "x.txt")], Toolchains({}, print)
    assert reference_outputs(loaded.reference, *given)[0].tolist() == [[2, -4, 6, -8]]
    with pytest.raises(NoReference, match=r"arm\.so, a library of custom operators, does not load on the host"):
        reference_outputs(loaded.model, *given)


def test_a_wrong_path_is_found_while_planning(project, job):
    with pytest.raises(InputError, match=r"lib/ops\.so does not exist"):
        project.result(job | {"options": {"custom_op_libraries": "lib/ops.so"}})

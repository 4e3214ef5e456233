"""The steps that need no toolchain, and the cache and checks around every step."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from orchestrator.backends.torch.format import PICKLED_MODULE, read_file
from orchestrator.errors import InputError, JobError
from orchestrator.models.reading.formats import ModelFile
from orchestrator.models.toolchains.environments import Toolchains
from tests.models.samples import build, cnn, images, run_onnx
from tests.support import eventually, save_onnx

pytestmark = pytest.mark.slow

IMAGE = np.random.RandomState(1).rand(1, 3, 8, 8).astype("float32")


@pytest.fixture
def model(tmp_path):
    return cnn(tmp_path / "cnn.onnx")


def user_step(model, body):
    model.with_name("edit.py").write_text(f"import os, time, onnx\ndef edit(model, **arguments):\n    {body}\n")
    return {"python": "edit.py:edit"}


@pytest.mark.parametrize("step", ["simplify", "optimize"])
def test_a_needless_node_is_removed_and_the_outputs_stay(model, step):
    built = build(model, step)
    assert "Identity" not in built.result.model.operators
    assert built.steps[0].max_error < 1e-4


def test_shapes_are_fixed_and_the_opset_changed_with_external_weights(tmp_path):
    model = cnn(tmp_path / "m.onnx", ("n", 3, "h", "w"), save_as_external_data=True, location="w.bin")
    built = build(model, "fix-shapes", {"opset": 21}, inputs=[{"shape": [2, 3, 9, 9]}])
    result = built.result.model
    assert [one.shape for one in [*result.inputs, *result.outputs]] == [(2, 3, 9, 9), (2, 10)]
    assert (result.details["opsets"], result.details["ir_version"]) == ({"ai.onnx": 21}, 10)
    assert [step.max_error for step in built.steps] == [0, 0]


def test_the_halves_of_a_cut_make_the_whole(model):
    head = build(model, {"cut": "features"})
    tail = build(model, {"cut": {"inputs": "features"}}, inputs=[{"name": "features", "range": [2, 3]}])
    assert [(one.name, one.shape, one.range) for one in tail.result.inputs] == [("features", (1, 16, 6, 6), (2, 3))]
    halves = run_onnx(tail.result.model.path, *run_onnx(head.result.model.path, IMAGE))
    np.testing.assert_allclose(halves, run_onnx(model, IMAGE), atol=1e-5)
    assert head.origin == head.result, "a cut model is its own reference"


def test_a_cut_at_a_misspelt_tensor_suggests_the_name(model):
    with pytest.raises(JobError, match="Did you mean 'features'"):
        build(model, {"cut": "feature"})


def test_fp16_keeps_the_types_of_inputs_and_outputs(model):
    built = build(model, "fp16")
    result = built.result.model
    onnx.checker.check_model(result.path, full_check=True)
    assert {one.dtype for one in [*result.inputs, *result.outputs]} == {"float32"}
    assert {one.data_type for one in onnx.load(result.path).graph.initializer} == {onnx.TensorProto.FLOAT16}
    assert 0 < built.steps[0].max_error < 0.05


def test_dynamic_quantization_spares_the_excluded_node(model):
    built = build(model, {"quantize": {"exclude": "convolution"}})
    assert {"Conv", "MatMulInteger"} <= set(built.result.model.operators)
    assert built.steps[0].cosine > 0.999


def test_static_quantization_learns_its_ranges_from_the_images(tmp_path):
    model, folder = cnn(tmp_path / "old.onnx", opset=11), images(tmp_path / "images")
    (right,) = build(model, {"quantize": {"calibration": folder, "scale": 1 / 255}}).steps
    (wrong,) = build(model, {"quantize": {"calibration": folder, "scale": 1000}}).steps
    assert right.cosine > 0.99 and "calibrated on very few samples (4)" in right.notes
    assert wrong.notes[-1].startswith("it changed the outputs")


def test_a_users_step_edits_the_graph_and_its_error_is_recorded(model):
    user_step(model, "model.graph.node[2].op_type = arguments['to']")
    built = build(model, {"python": {"function": "edit.py:edit", "arguments": {"to": "Tanh"}}})
    assert "Tanh" in built.result.model.operators
    assert built.steps[0].max_error > 0.1


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("print('last words'); os.abort()", r"crashed \(Abort.*last words"),
        ("print('last words'); raise KeyError('oops')", "KeyError: 'oops'"),
        ("print('last words'); raise SystemExit(0)", "exited with status 0"),
        ("print('last words'); del model.graph.node[0]", "made an invalid model"),
    ],
)
def test_a_failed_step_says_why_and_leaves_its_log(model, body, said):
    with pytest.raises(JobError, match=f"python failed: .*{said}"):
        build(model, user_step(model, body))
    assert "last words" in (model.parent / "logs/python.log").read_text()


def test_a_step_that_should_change_nothing_fails_if_it_does(tmp_path):
    ends = {"x": ("FLOAT", (1, 99))}, {"y": ("FLOAT", (1, 99))}
    model = save_onnx(tmp_path / "m.onnx", [make_node("RandomNormalLike", ["x"], ["y"])], *ends)
    with pytest.raises(JobError, match="opset failed: it changed the outputs"):
        build(model, {"opset": 14})
    assert build(model, {"opset": 14}, check=False).steps[0].cosine is None


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


def test_a_step_is_stopped_at_its_deadline(model):
    user_step(model, "time.sleep(60)")
    with pytest.raises(JobError, match=r"stopped after 0\.5 s"):
        build(model, {"python": {"function": "edit.py:edit", "timeout": 0.5}})


def test_a_step_dies_with_orch_and_leaves_nothing_in_the_cache(model, project):
    user_step(model, "os.path.exists('pid') or (os.symlink(str(os.getpid()), 'link'), time.sleep(60))")
    command = ["model", "convert", model, "--step", "python: edit.py:edit", "--no-check", "--output", "out.onnx"]
    with project.start(*command) as orch:
        eventually((project.folder / "link").is_symlink)
        orch.send_signal(signal.SIGKILL)
    eventually(lambda: not is_running(os.readlink(project.folder / "link")))
    project.write("pid", "")
    assert project.orch(*command).returncode == 0


@pytest.mark.parametrize("ending", ["None", "1 / 0"])
def test_a_build_runs_once_however_many_wait_for_it(model, ending):
    step = user_step(model, f"open(os.getcwd() + '/calls', 'a').write('x'); time.sleep(0.3); {ending}")
    toolchains = Toolchains({}, print)
    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(build, model, step, toolchains=toolchains, check=False) for _ in range(4)]
    assert [bool(one.exception()) for one in builds] == [ending != "None"] * 4
    assert (model.parent / "calls").read_text() == "x"


def test_the_cache_follows_content_and_not_paths(model, project):
    project.write("helper.py", "NAME = open('name.txt').read()")
    project.write("name.txt", "first")
    step = user_step(model, "import helper; model.producer_name = helper.NAME")

    def producer_and_cached(path):
        built = build(path, step, check=False)
        return built.result.model.details["producer"], built.steps[0].cached

    assert producer_and_cached(model) == ("first", False)
    (project.folder / "copy").mkdir()
    step = {"python": f"{project.folder}/edit.py:edit"}
    assert producer_and_cached(Path(shutil.copy(model, project.folder / "copy"))) == ("first", True)
    project.write("name.txt", "second")
    assert producer_and_cached(model) == ("second", False)


def test_the_cache_follows_a_file_among_a_steps_arguments(model):
    user_step(model, "model.producer_name = open(arguments['paths'][0]).read()")
    step = {"python": {"function": "edit.py:edit", "arguments": {"paths": ["name.txt"]}}}
    for name in ("first", "second"):
        model.with_name("name.txt").write_text(name)
        assert build(model, step, check=False).result.model.details["producer"] == name


def test_the_code_beside_a_pickled_module_is_part_of_it(project):
    project.write("net.pt", "")
    project.write("net.py", "")
    assert list(read_file(ModelFile(project.folder / "net.pt", PICKLED_MODULE)).files) == ["net.pt", "net.py"]


def test_a_step_runs_with_telemetry_and_installers_off(model, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    step = user_step(model, "model.producer_name = os.environ['ORT_DISABLE_TELEMETRY'] + os.environ['PIP_NO_INDEX']")
    assert build(model, step, check=False).result.model.details["producer"] == "11"


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("simplfy", "Did you mean 'simplify'"),
        ({"simplify": None, "fp16": None}, "must be one step"),
        ({"quantize": "static"}, "needs 'calibration'"),
        ({"quantize": {"calibration": "."}}, "holds no images or .npy files"),
        ({"quantize": {"mod": "dynamic"}}, "Did you mean 'mode'"),
        ({"cut": {}}, "names no tensor"),
        ({"python": "cnn.onnx"}, "names no function"),
        ({"paddle-opt": "rockchip"}, "Did you mean 'rockchip_npu'"),
        ({"paddle-opt": "arm"}, "nothing converts nb"),
        ("torch-to-onnx", "nothing to do"),
    ],
)
def test_a_wrong_step_is_bad_input(model, step, said):
    with pytest.raises(InputError, match=said):
        build(model, step)


def test_a_users_step_can_import_orch_itself(model):
    step = user_step(model, "from orchestrator import OrchError; model.doc_string = OrchError.__name__")
    assert onnx.load(build(model, step).result.model.path).doc_string == "OrchError"

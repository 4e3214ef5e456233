"""`orch model`, as a user runs it."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from orchestrator.models.reading.opening import open_model
from tests.models.samples import PADDLE, cnn, model_json, run_onnx
from tests.support import save_onnx

pytestmark = pytest.mark.slow


@pytest.fixture
def model(project):
    return cnn(project.folder / "m.onnx", ("n", 3, 8, 8), save_as_external_data=True, location="weights.bin")


def test_inspect_describes_an_onnx_model(project, model):
    report = model_json(project, "inspect", "m.onnx")
    assert report["inputs"] == [{"name": "image", "dtype": "float32", "shape": ["n", 3, 8, 8]}]
    assert (report["opsets"], report["parameters"], report["operators"]["Conv"]) == ({"ai.onnx": 13}, 592, 1)
    assert report["size_bytes"] == model.stat().st_size + model.with_name("weights.bin").stat().st_size


def test_inspect_says_which_kernels_are_for_another_target(project):
    text = project.orch("model", "inspect", PADDLE / "nb/conv_ascend.nb", "--target", "arm").stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {"input x float32 [1, 3, 8, 8]", "cannot run subgraph"} <= set(lines)


@pytest.mark.parametrize(
    ("weights", "problem"), [("new.onnx.data", "part of the source model"), ("weights.bin", "is in the way")]
)
def test_a_converted_models_weights_replace_no_file_that_the_user_did_not_name(project, weights, problem):
    other = project.folder / "new.onnx.data"
    cnn(project.folder / "m.onnx", save_as_external_data=True, location=weights)
    before = other.read_bytes() if other.exists() else project.write(other.name, "mine").read_bytes()
    done = project.orch("model", "convert", "m.onnx", "--output", "new.onnx")
    assert (done.returncode, problem in " ".join(done.stderr.split()), other.read_bytes()) == (2, True, before)


def test_a_conversion_replaces_its_own_earlier_weights(project, model):
    assert [project.orch("model", "convert", "m.onnx", "--output", "new.onnx").returncode for _ in "ab"] == [0, 0]


def test_a_converted_model_is_checked_against_its_source(project, model):
    report = model_json(project, "convert", "m.onnx", "--step", "fp16", "--to", "onnx", "--output", "out/half.onnx")
    checked = model_json(project, "check", "m.onnx", "out/half.onnx")
    assert checked["agreement"]["max_error"] == report["steps"][0]["max_error"] > 0
    done = project.orch("model", "check", "m.onnx", "out/half.onnx", "--cosine", 1)
    assert (done.returncode, "the outputs differ" in done.stdout) == (1, True)


def test_external_weights_are_named_after_the_output(project, model):
    model_json(project, "convert", "m.onnx", "--output", "out/copy.onnx")
    copy, image = project.folder / "out/copy.onnx", np.ones((1, 3, 8, 8), "float32")
    assert list(open_model(copy).files) == ["copy.onnx", "copy.onnx.data"]
    np.testing.assert_array_equal(run_onnx(copy, image), run_onnx(model, image))


def test_an_uncombined_model_can_be_written_combined(project):
    model_json(project, "convert", PADDLE / "models/tiny_dir", "--output", "m.pdmodel")
    assert (project.folder / "m.pdiparams").read_bytes() == (PADDLE / "models/tiny/inference.pdiparams").read_bytes()


def test_check_fails_a_model_that_the_checker_rejects(project, model):
    broken = onnx.load(model)
    broken.graph.node[2].input[0] = "nowhere"
    onnx.save(broken, model)
    assert "fails the ONNX checker" in model_json(project, "check", "m.onnx", status=1)["problems"][0]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--output", "m.onnx"], "would overwrite the source"),
        (["--output", "m.nb"], "Add --target"),
        (["--output", "o.onnx", "--target", "arm"], "no step here would use --target"),
        (["--output", "o.onnx", "--to", "nb"], "End it in .nb"),
        (["--output", "o.onnx", "--step", "cut: {"], "is not YAML"),
        (["--output", "o.onnx", "--step", "simplify", "--shape", "1,4"], "the model takes ['n', 3, 8, 8]"),
    ],
)
def test_wrong_flags_are_bad_input(project, model, flags, said):
    done = project.orch("model", "convert", "m.onnx", *flags)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_a_change_of_scale_is_noticed_after_a_step_and_by_check(project):
    ends = {"x": ("FLOAT", [4])}, {"y": ("FLOAT", [4])}
    save_onnx(project.folder / "a.onnx", [make_node("Mul", ["x", "k"], ["y"])], *ends, {"k": np.float32([2])})
    project.write("edit.py", "import struct\ndef edit(m): m.graph.initializer[0].raw_data = struct.pack('f', 200)")
    report = model_json(project, "convert", "a.onnx", "--step", "python: edit.py:edit", "--output", "b.onnx")
    assert "100 times as large" in report["steps"][0]["notes"][0]
    assert "100 times as large" in model_json(project, "check", "a.onnx", "b.onnx", status=1)["problems"][0]


def test_inspect_sends_a_rockchip_target_to_convert(project, model):
    done = project.orch("model", "inspect", "m.onnx", "--target", "rk3588")
    assert (done.returncode, "orch model convert" in " ".join(done.stderr.split())) == (2, True)

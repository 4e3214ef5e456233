"""onnx2tf and TensorFlow's converter, for real."""

import numpy as np
import pytest
from onnx.helper import make_node

from orchestrator.errors import JobError
from tests.models.samples import build, cnn, images, run_onnx, saved_by
from tests.support import output_of, save_onnx

pytestmark = pytest.mark.toolchain

SAVE_KERAS = """
import keras
layers = [keras.Input((None, None, 3)), keras.layers.Conv2D(4, 3)]
keras.Sequential(layers).export("saved")
"""


@pytest.fixture(autouse=True)
def _toolchains(toolchain):
    toolchain("tensorflow")
    toolchain("litert")


def test_a_change_of_layout_is_followed_even_where_shapes_cannot_show_it(project):
    """Every axis of the image and of the features is 4 long. The tokens are no image, and keep their layout."""
    random = np.random.RandomState(0)
    weights = {"w": random.normal(size=(4, 4, 1, 1)), "m": random.normal(size=(5, 2))}
    nodes = [make_node("Conv", ["in/image:0", "w"], ["features"]), make_node("MatMul", ["tokens", "m"], ["codes"])]
    inputs = {"tokens": ("FLOAT", [1, "length", 5]), "in/image:0": ("FLOAT", [1, 4, 4, 4])}
    outputs = {"features": ("FLOAT", [1, 4, 4, 4]), "codes": ("FLOAT", [1, "length", 2])}
    weights = {name: values.astype("float32") for name, values in weights.items()}
    model = save_onnx(project.folder / "m.onnx", nodes, inputs, outputs, weights)
    arrays = [random.rand(*shape).astype("float32") for shape in [(1, 3, 5), (1, 4, 4, 4)]]
    for index, array in enumerate(arrays):
        np.save(project.folder / f"{index}.npy", array)
    job = {"model": model, "runtime": "litert", "launches": 1, "inputs": [{"data": "0.npy"}, {"data": "1.npy"}]}
    result = project.ok(job)
    assert (result.verdict.accuracy, result.evidence.accuracy.precision) == ("match", "float")
    assert result.build[0].max_error < 1e-4
    assert [one.name for one in result.outputs] == ["features", "codes"]
    assert result.warnings[:1] == ["tflite: the axes of in/image:0 are now (0, 2, 3, 1)"]
    for index, expected in enumerate(run_onnx(model, *arrays)):
        np.testing.assert_allclose(output_of(result, index), expected, atol=1e-4)


def test_a_transformers_and_a_decoders_operators_are_converted(tmp_path):
    """Each of these stopped onnx2tf. The skip input's axes are all 4 long, and it joins features that have moved."""
    steps = "ConvTranspose x k a, Add a skip b, Div b root c, Erf c d, Add d one e, Mul b e f, Mul f half g, Erf g y"
    nodes = [make_node(words[0], words[1:-1], words[-1:]) for words in map(str.split, steps.split(","))]
    nodes.append(make_node("LSTM", ["words", "w", "w"], ["", "state"], hidden_size=2))
    random = np.random.RandomState(0)
    weights = {"k": random.normal(size=(4, 4, 1, 1)), "w": random.normal(size=(1, 8, 2))}
    weights = {name: np.float32(one) for name, one in {**weights, "root": 2**0.5, "one": 1, "half": 0.5}.items()}
    cube = ("FLOAT", [1, 4, 4, 4])
    ends = {"x": cube, "skip": cube, "words": ("FLOAT", [5, 1, 2])}, {"y": cube, "state": ("FLOAT", [1, 1, 2])}
    built = build(save_onnx(tmp_path / "m.onnx", nodes, *ends, weights), to="tflite")
    assert built.steps[0].max_error < 1e-4
    assert built.result.model.operators["GELU"] == 1


def test_int8_is_calibrated_on_images_and_gets_litert_unasked(project):
    step = {"tflite": {"precision": "int8", "calibration": images(project.folder / "images"), "scale": 1 / 255}}
    result = project.ok({"model": cnn(project.folder / "m.onnx"), "prepare": [step], "launches": 1})
    assert (result.runtime, result.verdict.accuracy, result.evidence.accuracy.precision) == ("litert", "match", "int8")
    assert result.build[0].max_error > 1e-4


def test_a_saved_model_is_converted_directly_to_fp16_at_the_jobs_shape(toolchain, tmp_path):
    saved = saved_by(toolchain("tensorflow"), SAVE_KERAS, tmp_path) / "saved"
    built = build(saved, {"tflite": "fp16"}, to="tflite", inputs=[{"shape": [1, 6, 8, 3]}])
    assert ([step.step for step in built.steps], built.result.model.details["precision"]) == (["tflite"], "fp16")
    assert built.result.model.outputs[0].shape == (1, 4, 6, 4)
    assert 0 < built.steps[0].max_error < 1e-2


def test_an_operator_that_cannot_be_converted_is_named(tmp_path):
    ends = {"x": ("FLOAT", [3, 3])}, {"y": ("FLOAT", [])}
    model = save_onnx(tmp_path / "m.onnx", [make_node("Det", ["x"], ["y"])], *ends)
    with pytest.raises(JobError, match="tflite failed: LiteRT has no operator for MatrixDeterminant"):
        build(model, to="tflite")

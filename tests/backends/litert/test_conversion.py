"""onnx2tf and TensorFlow's converter, for real."""

import numpy as np
import pytest
from onnx.helper import make_node

from orchestrator.errors import JobError
from tests.models.samples import build, cnn, images, run_onnx
from tests.support import output_of, save_onnx

pytestmark = pytest.mark.toolchain


@pytest.fixture(autouse=True)
def _toolchains(toolchain):
    toolchain("tensorflow")
    toolchain("litert")


def awkward_model(path):
    """Each start of TensorFlow takes many seconds, so one model holds every hard case.

    Every axis of the image, the skip input and the features is 4 long, so no shape shows a change of layout.
    The tokens are no image, and keep theirs. Each of the other operators once stopped onnx2tf.
    """
    steps = [
        "Conv in/image:0 w features, MatMul tokens m codes",
        "ConvTranspose features w a, Add a skip b",
        "Div b root c, Erf c d, Add d one e, Mul b e f, Mul f half g, Erf g y",
    ]
    nodes = [make_node(words[0], words[1:-1], words[-1:]) for words in map(str.split, ",".join(steps).split(","))]
    nodes.append(make_node("LSTM", ["words", "gates", "gates"], ["", "state"], hidden_size=2))
    random = np.random.RandomState(0)
    sizes = {"w": (4, 4, 1, 1), "m": (5, 2), "gates": (1, 8, 2)}
    weights = {name: random.normal(size=size) for name, size in sizes.items()} | {"root": 2**0.5, "one": 1, "half": 0.5}
    cube = [1, 4, 4, 4]
    inputs = {"tokens": [1, "length", 5], "in/image:0": cube, "skip": cube, "words": [5, 1, 2]}
    outputs = {"features": cube, "codes": [1, "length", 2], "y": cube, "state": [1, 1, 2]}
    ends = ({name: ("FLOAT", shape) for name, shape in side.items()} for side in (inputs, outputs))
    return save_onnx(path, nodes, *ends, {name: np.float32(values) for name, values in weights.items()})


def test_hard_operators_are_converted_and_a_change_of_layout_is_followed(project):
    model = awkward_model(project.folder / "m.onnx")
    random = np.random.RandomState(0)
    arrays = [random.rand(*shape).astype("float32") for shape in [(1, 3, 5), (1, 4, 4, 4), (1, 4, 4, 4), (5, 1, 2)]]
    for index, array in enumerate(arrays):
        np.save(project.folder / f"{index}.npy", array)
    inputs = [{"data": f"{index}.npy"} for index in range(len(arrays))]
    result = project.ok({"model": model, "runtime": "litert", "launches": 1, "inputs": inputs})
    assert (result.verdict.accuracy, result.evidence.accuracy.precision) == ("match", "float")
    assert result.build[0].max_error < 1e-4
    assert [one.name for one in result.outputs] == ["features", "codes", "y", "state"]
    assert result.warnings[:1] == ["tflite: the axes of in/image:0 are now (0, 2, 3, 1)"]
    for index, expected in enumerate(run_onnx(model, *arrays)):
        np.testing.assert_allclose(output_of(result, index), expected, atol=1e-4)
    built = build(model, to="tflite", inputs=inputs)
    assert (built.steps[0].cached, built.result.model.operators["GELU"]) == (True, 1)


def test_int8_is_calibrated_on_images_and_gets_litert_unasked(project):
    step = {"tflite": {"precision": "int8", "calibration": images(project.folder / "images"), "scale": 1 / 255}}
    result = project.ok({"model": cnn(project.folder / "m.onnx"), "prepare": [step], "launches": 1})
    assert (result.runtime, result.verdict.accuracy, result.evidence.accuracy.precision) == ("litert", "match", "int8")
    assert result.build[0].max_error > 1e-4


def test_an_operator_that_cannot_be_converted_is_named(tmp_path):
    ends = {"x": ("FLOAT", [3, 3])}, {"y": ("FLOAT", [])}
    model = save_onnx(tmp_path / "m.onnx", [make_node("Det", ["x"], ["y"])], *ends)
    with pytest.raises(JobError, match="tflite failed: LiteRT has no operator for MatrixDeterminant"):
        build(model, to="tflite")

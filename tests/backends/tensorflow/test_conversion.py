"""TensorFlow's own formats through tf2onnx and LiteRT's converter, for real."""

import pytest

from tests.models.samples import assert_gives_the_saved_scores, build, saved_by

pytestmark = pytest.mark.toolchain

SAVE_TENSORFLOW = """
import keras, numpy, tensorflow as tf

layers = keras.layers
model = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(4, 3), layers.Flatten(), layers.Dense(10)])
image = numpy.random.rand(1, 8, 8, 3).astype("float32")
numpy.save("image.npy", image)
numpy.save("scores.npy", model(image))
model.save("net.keras")
model.save("net.h5")
model.export("saved")
open("net.tflite", "wb").write(tf.lite.TFLiteConverter.from_saved_model("saved").convert())

v1, (kernel, bias, matrix, offset) = tf.compat.v1, model.get_weights()
with tf.Graph().as_default() as graph, v1.Session() as session:
    x = tf.nn.conv2d(v1.placeholder(tf.float32, (1, 8, 8, 3), "image"), v1.Variable(kernel), 1, "VALID") + bias
    tf.add(tf.reshape(x, (1, -1), "flat") @ matrix, offset, "scores")
    session.run(v1.global_variables_initializer())
    v1.train.Saver().save(session, "checkpoint/net")
    frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["scores"])
    open("frozen.pb", "wb").write(frozen.SerializeToString())
"""


@pytest.fixture(scope="module")
def tensorflow_files(toolchain, tmp_path_factory):
    return saved_by(toolchain("tensorflow"), SAVE_TENSORFLOW, tmp_path_factory.mktemp("tensorflow"))


@pytest.mark.parametrize("file", ["saved", "net.keras", "net.h5", "net.tflite", "frozen.pb", "checkpoint"])
def test_a_tensorflow_model_becomes_onnx(tensorflow_files, file):
    assert_gives_the_saved_scores(build(tensorflow_files / file), tensorflow_files)


def test_a_graphdef_ends_at_the_named_tensor(tensorflow_files):
    built = build(tensorflow_files / "frozen.pb", {"tensorflow-to-onnx": {"outputs": "flat"}})
    assert [one.shape for one in built.result.model.outputs] == [(1, 144)]
    assert built.steps[0].max_error < 1e-4


def test_a_saved_model_goes_straight_to_tflite_in_fp16_at_the_jobs_shape(tensorflow_files):
    built = build(tensorflow_files / "saved", {"tflite": "fp16"}, to="tflite", inputs=[{"shape": [2, 8, 8, 3]}])
    assert ([step.step for step in built.steps], built.result.model.details["precision"]) == (["tflite"], "fp16")
    assert built.result.model.outputs[0].shape == (2, 10)
    assert 0 < built.steps[0].max_error < 1e-2

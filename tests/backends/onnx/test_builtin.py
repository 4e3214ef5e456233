import onnx

from orchestrator.models.reading.opening import open_model


def test_mobilenet_v1_has_the_published_architecture():
    model = open_model("builtin:mobilenet_v1")
    onnx.checker.check_model(model.path, full_check=True)
    assert (model.operators["Conv"], model.operators["BatchNormalization"]) == (27, 27)
    assert model.parameters == 4_253_864 + 2  # Keras counts the same; the two are Reshape's target shape
    assert [(one.name, one.shape) for one in model.inputs] == [("image", (1, 3, 224, 224))]

"""Small models with real weights, and the commands that tests put them through."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
from onnx.helper import make_node
from PIL import Image

from orchestrator.models.building.build import Builder
from orchestrator.models.building.matching import InputMatcher
from orchestrator.models.building.route import plan_route
from orchestrator.models.reading.opening import open_model
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.spec.document import Map, Place
from orchestrator.spec.playbook import JobSpec
from tests.support import save_onnx

PADDLE = Path(__file__).parents[1] / "fixtures/paddle"

TORCH_CNN = """
import torch
from torch import nn

def cnn():
    torch.manual_seed(1)
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 16, 3)]
    return nn.Sequential(*layers, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10)).eval()
"""


def cnn(path, shape=(1, 3, 8, 8), opset=13, **save_options):
    """image -> conv -> features -> pooled -> scores, with an Identity that a simplifier can remove."""
    random = np.random.RandomState(0)
    weights = {"w": random.normal(size=(16, 3, 3, 3)), "fc": random.normal(size=(16, 10))}
    nodes = [
        make_node("Conv", ["image", "w"], ["conv"], "convolution", kernel_shape=[3, 3]),
        make_node("Identity", ["conv"], ["same"]),
        make_node("Relu", ["same"], ["features"]),
        make_node("GlobalAveragePool", ["features"], ["pooled"]),
        make_node("Flatten", ["pooled"], ["flat"]),
        make_node("MatMul", ["flat", "fc"], ["scores"], "classifier"),
    ]
    weights = {name: values.astype("float32") for name, values in weights.items()}
    ends = {"image": ("FLOAT", shape)}, {"scores": ("FLOAT", (shape[0], 10))}
    return save_onnx(path, nodes, *ends, weights, opset, **save_options)


def images(folder, count=4):
    folder.mkdir()
    for index in range(count):
        pixels = np.random.RandomState(index).randint(0, 256, (20, 30, 3), "uint8")
        Image.fromarray(pixels).save(folder / f"{index}.png")
    return folder


def run_onnx(path, *arrays):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {one.name: array for one, array in zip(session.get_inputs(), arrays, strict=True)})


def build(path, *steps, to="onnx", toolchains=None, **keys):
    """Relative paths in `steps` start from the model's folder, and a failure's log goes to its logs/."""
    spec = JobSpec.parse(Map(Place("test"), {"prepare": list(steps), **keys}), path.parent)
    model, toolchains = open_model(path), toolchains or Toolchains({}, print)
    builder = Builder(InputMatcher.of(spec), toolchains, path.parent / "logs", print, spec.check is not False)
    return builder.build(model, plan_route(model, spec.prepare, [to]))


def model_json(project, *args, status=0):
    done = project.orch("model", *args, "--json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def saved_by(python, script, folder):
    done = subprocess.run([python, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def assert_gives_the_saved_scores(built, folder):
    (scores,) = run_onnx(built.result.model.path, np.load(folder / "image.npy"))
    np.testing.assert_allclose(scores, np.load(folder / "scores.npy"), atol=1e-4)
    assert built.steps[0].max_error < 1e-4, built.steps

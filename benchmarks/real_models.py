"""Two trained models from Hugging Face, fetched once into the lab's cache."""

import json
import shutil
import struct
import urllib.request

import numpy as np
import onnxruntime
from onnx.helper import make_node
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier

from tests.lab.host import cached
from tests.support import save_onnx

SIDE = 128
TRAINING_DIGITS = 1297  # The other 500 are the data set.


def minilm():
    """The sentence encoder all-MiniLM-L6-v2, as its publisher exported it."""
    path = "Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx"
    return cached("minilm-1", lambda folder: _download(path, folder / "minilm.onnx")) / "minilm.onnx"


def resnet18():
    """ResNet-18 with its last layer fitted to scikit-learn's handwritten digits, and digits that it has not seen."""
    folder = cached("resnet18-digits-1", _fit_to_digits)
    return folder / "resnet18.onnx", folder / "digits.npz"


def _download(path, file):
    with urllib.request.urlopen(f"https://huggingface.co/{path}", timeout=300) as source, file.open("wb") as target:
        shutil.copyfileobj(source, target)


def _fit_to_digits(folder):
    _download("timm/resnet18.a1_in1k/resolve/main/model.safetensors", folder / "weights")
    nodes, weights = _backbone(_floats_in((folder / "weights").read_bytes()))
    image = {"image": ("FLOAT", [1, 3, SIDE, SIDE])}
    model = save_onnx(folder / "resnet18.onnx", nodes, image, {"features": ("FLOAT", [1, 512])}, weights)
    digits = load_digits()
    order = np.random.RandomState(0).permutation(len(digits.target))
    images = np.stack([_enlarged(one) for one in digits.images[order]])
    labels = digits.target[order]
    session = onnxruntime.InferenceSession(model)
    features = np.concatenate([session.run(None, {"image": one[None]})[0] for one in images[:TRAINING_DIGITS]])
    head = RidgeClassifier(alpha=10).fit(features, labels[:TRAINING_DIGITS])
    weights |= {"head.weight": head.coef_.astype("float32"), "head.bias": head.intercept_.astype("float32")}
    nodes.append(make_node("Gemm", ["features", "head.weight", "head.bias"], ["scores"], transB=1))
    save_onnx(model, nodes, image, {"scores": ("FLOAT", [1, 10])}, weights)
    np.savez_compressed(folder / "digits.npz", image=images[TRAINING_DIGITS:], labels=labels[TRAINING_DIGITS:])


def _enlarged(digit):
    pixels = Image.fromarray((digit / 4 - 2).astype("float32")).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.stack([np.asarray(pixels)] * 3)


def _floats_in(safetensors):
    start = 8 + struct.unpack_from("<Q", safetensors)[0]
    return {
        name: np.frombuffer(safetensors[start + low : start + high], "float32").reshape(entry["shape"])
        for name, entry in json.loads(safetensors[8:start]).items()
        if entry.get("dtype") == "F32"
        for low, high in [entry["data_offsets"]]
    }


def _backbone(trained):
    """The nodes and weights from `image` to `features`, with each batch normalisation folded into its convolution."""
    nodes, weights = [], {}

    def add(operator, *inputs, **attributes):
        nodes.append(make_node(operator, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(tensor, name, norm, stride):
        gain = trained[f"{norm}.weight"] / np.sqrt(trained[f"{norm}.running_var"] + 1e-5)
        weights[f"{name}.weight"] = kernel = trained[f"{name}.weight"] * gain[:, None, None, None]
        weights[f"{name}.bias"] = trained[f"{norm}.bias"] - trained[f"{norm}.running_mean"] * gain
        side = kernel.shape[-1]
        shape = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}
        return add("Conv", tensor, f"{name}.weight", f"{name}.bias", **shape)

    tensor = add("Relu", convolve("image", "conv1", "bn1", 2))
    tensor = add("MaxPool", tensor, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{index}" for layer in range(1, 5) for index in range(2)):
        halves = f"{block}.downsample.0.weight" in trained
        inner = add("Relu", convolve(tensor, f"{block}.conv1", f"{block}.bn1", 2 if halves else 1))
        inner = convolve(inner, f"{block}.conv2", f"{block}.bn2", 1)
        shortcut = convolve(tensor, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else tensor
        tensor = add("Relu", add("Add", inner, shortcut))
    nodes.append(make_node("Flatten", [add("GlobalAveragePool", tensor)], ["features"]))
    return nodes, weights

"""A classifier that was really trained, on scikit-learn's handwritten digits, and its data in each form."""

from functools import cache

import numpy as np
import onnxruntime
from onnx.helper import make_node
from PIL import Image

from tests.support import save_onnx

QUICK = {"launches": 1, "warmup": 0, "repeats": 1}
SCALE = 1 / 240


@cache
def digits():
    """The classifier, and the pixels and labels of 297 digits that it was not trained on."""
    from sklearn.datasets import load_digits
    from sklearn.linear_model import LogisticRegression

    images, labels = load_digits(return_X_y=True)
    pixels = (images * 15).astype("uint8")
    classifier = LogisticRegression(max_iter=300).fit(pixels[:1500] * SCALE, labels[:1500])
    return classifier, pixels[1500:].reshape(-1, 1, 8, 8), labels[1500:]


def accuracy(rows=slice(None)):
    classifier, pixels, labels = digits()
    return classifier.score(pixels[rows].reshape(-1, 64) * SCALE, labels[rows])


def save_classifier(path, batch=1, blind_to=slice(0)):
    """It ignores the pixels in `blind_to`."""
    classifier = digits()[0]
    weights = {"w": classifier.coef_.T.astype("float32"), "b": classifier.intercept_.astype("float32")}
    weights["w"][blind_to] = 0
    nodes = [
        make_node("Flatten", ["image"], ["flat"]),
        make_node("MatMul", ["flat", "w"], ["sums"]),
        make_node("Add", ["sums", "b"], ["scores"]),
    ]
    return save_onnx(path, nodes, {"image": ("FLOAT", [batch, 1, 8, 8])}, {"scores": ("FLOAT", [batch, 10])}, weights)


def scores_of(model):
    session = onnxruntime.InferenceSession(model)
    images = (digits()[1] * SCALE).astype("float32")
    return np.concatenate([session.run(None, {"image": image[None]})[0] for image in images])


def save_npz(path):
    _, pixels, labels = digits()
    np.savez_compressed(path, image=pixels * SCALE, labels=labels)
    return path


def save_images(folder, count=None):
    """A subfolder for each class. It returns the lines of a list of them."""
    _, pixels, labels = digits()
    lines = []
    for index, (image, label) in enumerate(zip(pixels[:count], labels, strict=False)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0]).save(folder / f"{label}/{index}.png")
        lines.append(f"{folder.name}/{label}/{index}.png {label}")
    return lines

"""Real wheels for ONNX Runtime: a build with another provider, and a library of custom operators."""

import sys

from tests.lab.host import cached, output_of

WHEELS = {"openvino": "onnxruntime-openvino==1.24.1", "extensions": "onnxruntime-extensions==0.15.2"}


def fetch():
    """A folder with each wheel unpacked under its key in `WHEELS`, for the Python that runs the tests."""
    return cached(f"ort-wheels-{sys.implementation.cache_tag}-1", _unpack)


def _unpack(folder):
    for name, wheel in WHEELS.items():
        flags = ["--only-binary=:all:", "--no-deps", "--no-compile", "--target", folder / name]
        output_of(sys.executable, "-m", "pip", "install", *flags, wheel)

"""TensorFlow and Keras, whose models are converted before they run on a device, and the `.tflite` format."""

from __future__ import annotations

from orchestrator.backends.tensorflow.format import FORMAT
from orchestrator.backends.tensorflow.step import STEP
from orchestrator.backends.tensorflow.tflite import FORMAT as TFLITE_FORMAT
from orchestrator.models.toolchains.environments import Toolchain
from orchestrator.registry import Backend

_TOOLCHAIN = Toolchain(
    "tensorflow",
    "TensorFlow, TFLite and Keras to ONNX",
    "3.11",
    (
        "tensorflow-cpu==2.22.0; platform_machine == 'x86_64'",
        "tensorflow==2.22.0; platform_machine != 'x86_64'",
        *("tf2onnx==1.17.0", "keras==3.16.0", "onnx==1.24.0", "numpy==2.4.6"),
    ),
    "1.5 GB",
)

BACKEND = Backend(formats=[TFLITE_FORMAT, FORMAT], steps=[STEP], toolchains=[_TOOLCHAIN])

"""TensorFlow and Keras, whose models are converted before they run on a device, and the `.tflite` format."""

from __future__ import annotations

from orchestrator.backends.tensorflow.format import FORMAT
from orchestrator.backends.tensorflow.step import STEP
from orchestrator.backends.tensorflow.tflite import FORMAT as TFLITE_FORMAT
from orchestrator.models.toolchains.environments import Toolchain
from orchestrator.registry import Backend

# Its own pins are of an older TensorFlow, and of tools that orch does not use.
_ONNX2TF = ("onnx2tf==1.29.24", "tf-keras==2.22.0", "onnx-graphsurgeon==0.6.1", "sng4onnx==2.0.1")
_TOOLCHAIN = Toolchain(
    "tensorflow",
    "TensorFlow, TFLite and Keras to ONNX; any model to TFLite",
    "3.11",
    (
        "tensorflow-cpu==2.22.0; platform_machine == 'x86_64'",
        "tensorflow==2.22.0; platform_machine != 'x86_64'",
        *("tf2onnx==1.17.0", "keras==3.16.0", "onnx==1.24.0", "numpy==2.4.6"),
        *(*_ONNX2TF, "onnxruntime==1.32.0", "ai-edge-litert==2.4.1", "psutil==7.2.2"),
    ),
    "1.7 GB",
    alone=_ONNX2TF,
)

BACKEND = Backend(formats=[TFLITE_FORMAT, FORMAT], steps=[STEP], toolchains=[_TOOLCHAIN])

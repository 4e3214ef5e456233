"""ONNX: the format that most conversions pass through, its steps, and ONNX Runtime."""

from __future__ import annotations

from orchestrator.backends.onnx.builtin import mobilenet_v1
from orchestrator.backends.onnx.format import FORMAT
from orchestrator.backends.onnx.ort_format import FORMAT as ORT_FORMAT
from orchestrator.backends.onnx.steps import STEPS
from orchestrator.devices.provision.packages import NUMPY, DevicePackages
from orchestrator.registry import Backend

_PACKAGES = DevicePackages(
    module="onnxruntime",
    platforms={"linux-x86_64": 112, "linux-aarch64": 103, "linux-armv7": 57},
    wheels=("onnxruntime==1.32.0", NUMPY),
    wheels_mb=40,
    debian=("python3-onnxruntime=1.21.0*",),
    # The Python module has the whole runtime linked in. Debian also brings what the tools would need.
    unused=(
        *("onnxruntime/capi/libonnxruntime.so*", "onnxruntime/tools", "onnxruntime/transformers"),
        *(
            "onnxruntime/quantization",
            "onnxruntime/datasets",
            "*sympy*",
            "mpmath*",
            "google",
            "humanfriendly*",
            "debconf*",
        ),
    ),
)

BACKEND = Backend(
    formats=[FORMAT, ORT_FORMAT],
    steps=STEPS,
    runtimes={"onnxruntime": "orchestrator.backends.onnx.runtime:OnnxRuntime"},
    candidates="orchestrator.backends.onnx.candidates:candidates",
    builtin_models={"mobilenet_v1": mobilenet_v1},
    device_packages={"onnxruntime": _PACKAGES},
)

"""LiteRT, which was TensorFlow Lite. Its format is with TensorFlow's."""

from __future__ import annotations

from orchestrator.backends.litert.step import STEP
from orchestrator.plugin import NUMPY, Backend, DevicePackages, Toolchain

_WHEEL = "ai-edge-litert==2.4.1"
_TOOLCHAIN = Toolchain("litert", "Running `.tflite` files on the host", "3.11", (_WHEEL, NUMPY), "0.2 GB")
_PACKAGES = DevicePackages(
    module="ai_edge_litert",
    platforms={"linux-x86_64": 100, "linux-aarch64": 90},
    wheels=(_WHEEL, NUMPY),
    wheels_mb=40,
    # A GPU's driver needs the device's own C library, and the rest serves compilers.
    unused=[f"ai_edge_litert/{name}" for name in ("*Accelerator.so", "vendors", "tools", "aot", "schema_py_*")],
)

BACKEND = Backend(
    steps=[STEP],
    toolchains=[_TOOLCHAIN],
    runtimes={"litert": "orchestrator.backends.litert.runtime:LiteRT"},
    candidates="orchestrator.backends.litert.candidates:candidates",
    device_packages={"litert": _PACKAGES},
)

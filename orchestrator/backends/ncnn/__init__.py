"""Tencent's ncnn, with its converter pnnx."""

from __future__ import annotations

from orchestrator.backends.ncnn.format import FORMAT
from orchestrator.backends.ncnn.step import STEP
from orchestrator.plugin import NUMPY, Backend, DevicePackages, Toolchain

_NCNN = "ncnn==1.0.20261020"
_PNNX = "pnnx==20261020"

# pnnx asks for torch, and ncnn for what its model zoo needs. Neither is used.
_TOOLCHAIN = Toolchain(
    "ncnn",
    "ONNX to ncnn, and ncnn on the host",
    "3.11",
    (_PNNX, _NCNN, "onnx==1.24.0", NUMPY),
    "0.3 GB",
    alone=(_PNNX, _NCNN),
)
_PACKAGES = DevicePackages(
    module="ncnn",
    platforms={"linux-x86_64": 103, "linux-aarch64": 85},
    wheels=(_NCNN, NUMPY),
    wheels_mb=27,
    unused=("ncnn/model_zoo", "ncnn/utils"),
)

BACKEND = Backend(
    formats=[FORMAT],
    steps=[STEP],
    toolchains=[_TOOLCHAIN],
    runtimes={"ncnn": "orchestrator.backends.ncnn.runtime:Ncnn"},
    candidates="orchestrator.backends.ncnn.candidates:candidates",
    device_packages={"ncnn": _PACKAGES},
)

"""PyTorch, whose models are converted before they run on a device."""

from __future__ import annotations

from orchestrator.backends.torch.format import FORMAT
from orchestrator.backends.torch.step import STEP
from orchestrator.models.toolchains.environments import Toolchain
from orchestrator.registry import Backend

_TOOLCHAIN = Toolchain(
    "torch",
    "PyTorch to ONNX",
    "3.11",
    ("torch==2.13.0", "onnxscript==0.7.2", "onnx==1.24.0", "numpy==2.4.6"),
    "0.8 GB, or 5 GB with CUDA",
)

BACKEND = Backend(formats=[FORMAT], steps=[STEP], toolchains=[_TOOLCHAIN])

"""Apple's Core ML, on Macs and the iPhones attached to them."""

from __future__ import annotations

from orchestrator.backends.coreml.format import FORMAT
from orchestrator.backends.coreml.step import STEP
from orchestrator.models.toolchains.environments import Toolchain
from orchestrator.registry import Backend

_TOOLCHAIN = Toolchain(
    "coreml",
    "PyTorch to Core ML",
    "3.11",
    ("coremltools==9.0", "torch==2.13.0", "numpy==1.26.4"),
    "0.8 GB, or 5 GB with CUDA",
)

BACKEND = Backend(
    formats=[FORMAT],
    steps=[STEP],
    toolchains=[_TOOLCHAIN],
    runtimes={"coreml": "orchestrator.backends.coreml.runtime:CoreML"},
    candidates="orchestrator.backends.coreml.candidates:candidates",
    device_modules=["coremltools"],
)

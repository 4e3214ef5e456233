"""Huawei's Ascend NPUs: CANN's compiler, and AscendCL."""

from __future__ import annotations

from orchestrator.backends.ascend.accelerator import ASCEND
from orchestrator.backends.ascend.format import FORMAT
from orchestrator.backends.ascend.step import STEP
from orchestrator.registry import Backend

BACKEND = Backend(
    formats=[FORMAT],
    steps=[STEP],
    accelerators=[ASCEND],
    runtimes={"ascend": "orchestrator.backends.ascend.runtime:Ascend"},
    candidates="orchestrator.backends.ascend.candidates:candidates",
)

"""The variants that `orch tune` tries on an Ascend NPU."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.backends.ascend.accelerator import ASCEND
from orchestrator.runtimes.candidates import Candidate, ModelOnDevice


def candidates(case: ModelOnDevice) -> Iterator[Candidate]:
    # A compiled model has no setting to vary.
    if ASCEND.name in case.accelerators and case.model.format != "om":
        yield Candidate("ascend", "npu-fp16", "fp16")
        yield Candidate("ascend", "npu-float", options={"atc_flags": {"precision_mode": "force_fp32"}})

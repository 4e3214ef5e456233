"""The variants that `orch tune` tries on a Rockchip NPU."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from orchestrator.backends.rknn.runtime.npu import Npu
from orchestrator.errors import NotApplicable
from orchestrator.runtimes.candidates import Candidate, ModelOnDevice

_RUNTIME = "rknn"


def candidates(case: ModelOnDevice) -> Iterator[Candidate]:
    try:
        npu = Npu.of(case.device, case.facts)
    except NotApplicable:
        return
    builds = [Candidate(_RUNTIME, "npu") if case.model.format == "rknn" else Candidate(_RUNTIME, "npu-fp16", "fp16")]
    if case.calibration:
        builds.append(Candidate(_RUNTIME, "npu-int8", "int8", [{"rknn": {"calibration": case.calibration}}]))
    for build in builds:
        yield build
        if npu.cores > 1:
            yield replace(build, name=f"{build.name}-{npu.cores}-cores", options={"core_mask": 2**npu.cores - 1})

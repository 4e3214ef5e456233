"""The variants that `orch tune` tries with Core ML."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.runtimes.candidates import Candidate, ModelOnDevice

_UNITS = {"all": "all", "cpu": "cpu_only", "gpu": "cpu_and_gpu", "ne": "cpu_and_ne"}


def candidates(case: ModelOnDevice) -> Iterator[Candidate]:
    if case.facts.os != "macos":
        return
    for name, units in _UNITS.items():
        options = {"compute_units": units}
        yield Candidate("coreml", name if case.model.format == "coreml" else f"{name}-fp16", "fp16", options=options)
        if name in ("cpu", "gpu"):  # The Neural Engine runs only fp16.
            yield Candidate("coreml", f"{name}-float", prepare=[{"coreml": "fp32"}], options=options)

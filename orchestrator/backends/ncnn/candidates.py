"""The variants that `orch tune` tries with ncnn."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.plugin import Candidate, ModelOnDevice

_RUNTIME = "ncnn"


def candidates(case: ModelOnDevice) -> Iterator[Candidate]:
    yield Candidate(_RUNTIME, threaded=True)
    halved = [] if case.model.format == "ncnn" else [{"pnnx": {"fp16": True}}]
    yield Candidate(_RUNTIME, "fp16", "fp16", halved, {"fp16": True}, threaded=True)
    # What orch can bring does not reach a GPU, and a Python that the inventory names may.
    if case.device.spec.python or case.device.spec.portable_python:
        yield Candidate(_RUNTIME, "gpu-fp16", "fp16", halved, {"gpu": True, "fp16": True})

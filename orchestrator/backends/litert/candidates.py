"""The variants that `orch tune` tries with LiteRT."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.backends.litert.program.build import PROGRAM
from orchestrator.plugin import Candidate, ModelOnDevice

_RUNTIME = "litert"


def candidates(case: ModelOnDevice) -> Iterator[Candidate]:
    yield Candidate(_RUNTIME, threaded=True)
    int8 = [{"tflite": {"precision": "int8", "calibration": case.calibration}}]
    if case.calibration:
        yield Candidate(_RUNTIME, "int8", "int8", int8, threaded=True)
    yield Candidate(_RUNTIME, "int8-dynamic", "int8", [{"tflite": "dynamic"}], threaded=True)
    yield Candidate(_RUNTIME, "fp16", "fp16", [{"tflite": "fp16"}], threaded=True)
    # Only the kit's program reaches a phone's accelerators.
    if case.facts.os == "android" and any(PROGRAM in name for name in case.kit):
        yield Candidate(_RUNTIME, "gpu-fp16", "fp16", options={"gpu": True})
        yield Candidate(_RUNTIME, "gpu-float", options={"gpu": True, "gpu_precision": "fp32"})
        yield Candidate(_RUNTIME, "nnapi", "fp16", options={"delegate": "nnapi"})
        if case.calibration:
            yield Candidate(_RUNTIME, "nnapi-int8", "int8", int8, {"delegate": "nnapi"})

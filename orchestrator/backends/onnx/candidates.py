"""The variants that `orch tune` tries with ONNX Runtime."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.backends.onnx.runtime.perf_test import PERF_TEST
from orchestrator.runtimes.candidates import Candidate, ModelOnDevice, Precision

_RUNTIME = "onnxruntime"


def candidates(case: ModelOnDevice) -> Iterator[Candidate]:
    yield Candidate(_RUNTIME, threaded=True)
    if case.calibration:
        yield Candidate(_RUNTIME, "int8", "int8", [{"quantize": {"calibration": case.calibration}}], threaded=True)
        if "86" in (case.facts.abi or ""):  # Without VNNI, an x86 CPU's sums of 8-bit weights can overflow.
            narrow = {"quantize": {"calibration": case.calibration, "reduce_range": True}}
            yield Candidate(_RUNTIME, "int8-7bit", "int8", [narrow], threaded=True)
    yield Candidate(_RUNTIME, "int8-dynamic", "int8", [{"quantize": "dynamic"}], threaded=True)
    yield Candidate(_RUNTIME, "fp16", "fp16", ["fp16"], threaded=True)
    for provider, precision in _providers(case).items():
        yield Candidate(_RUNTIME, provider, precision, options={"providers": [provider, "cpu"]})


def _providers(case: ModelOnDevice) -> dict[str, Precision]:
    """Those that the usual builds for such a device have. What orch can bring has none."""
    facts = case.facts
    if facts.os == "macos":
        return {"coreml": "fp16"}
    if facts.os == "android" and PERF_TEST in case.kit:
        return {"nnapi": "fp16", "xnnpack": "float"}
    return {"cuda": "float", "tensorrt": "float"} if "tegra" in (facts.soc or "").lower() else {}

"""The variants that `orch tune` tries with Paddle Lite."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.backends.paddle.kits import BINARY
from orchestrator.backends.paddle.nnadapter import nnadapter_devices
from orchestrator.runtimes.candidates import Candidate, ModelOnDevice

_RUNTIME = "paddle-lite"


def candidates(case: ModelOnDevice) -> Iterator[Candidate]:
    abi = case.facts.abi or ""
    cpu = "x86" if "86" in abi else "arm"
    if not (BINARY in case.kit or case.device.kit.root):
        if cpu == "x86" and case.device.spec.url.scheme == "local":  # The wheel runs there, on one thread.
            yield Candidate(_RUNTIME, options={"backend": cpu})
        return
    if case.model.format == "nb":  # Its kernels have been chosen.
        yield Candidate(_RUNTIME, threaded=cpu == "arm")
        return
    yield Candidate(_RUNTIME, options={"backend": cpu}, threaded=cpu == "arm")
    if abi.startswith("arm64"):
        yield Candidate(_RUNTIME, "fp16", "fp16", options={"backend": cpu, "cpu_precision": "fp16"}, threaded=True)
    if case.facts.os == "android":
        yield Candidate(_RUNTIME, "gpu-fp16", "fp16", options={"backend": f"opencl,{cpu}"})
    for npu in nnadapter_devices():
        if npu in case.accelerators:
            yield Candidate(
                _RUNTIME, npu, "fp16", options={"backend": f"nnadapter,{cpu}", "nnadapter_device_names": npu}
            )

"""Where a model ran: which provider ran each node, and what hardware that provider was set to use."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from orchestrator.results.types import Layer
from orchestrator.runtimes.base import Measurement

CPU = "CPUExecutionProvider"
Hardware = Literal["cpu", "accelerator", "unknown"]

# These are other libraries of CPU kernels, not accelerators.
_CPU_LIBRARIES = {"CPU", "Xnnpack", "Dnnl", "ACL", "ArmNN"}
# With any of these settings, a provider that could use an accelerator runs on the CPU.
_CPU_SETTINGS = {
    "Nnapi": {"NNAPI_FLAG_CPU_ONLY": "true|1"},
    "QNN": {"backend_type": "cpu", "backend_path": r".*QnnCpu\.\w+"},
    "CoreML": {"MLComputeUnits": "CPUOnly"},
    "SNPE": {"runtime": "CPU.*"},
}


def judge_placement(
    measurement: Measurement,
    asked: Sequence[str],
    settings: Mapping[str, Mapping[str, str]],
    report: Mapping[str, Any],
    layers: list[Layer] | None,
) -> None:
    """`report` is the agent's, and is empty if no agent ran the model."""
    wanted = [name for name in asked if name != CPU]
    reasons = measurement.evidence.reasons
    if not wanted:
        measurement.placement = "cpu"
        reasons.append(f"only {CPU} was asked for")
        return
    absences = [_absence(name, report) for name in wanted if report and name not in report.get("providers", [])]
    reasons += absences
    measurement.warnings += absences
    if not layers:
        return
    layers = [layer for layer in layers if not layer.operator.startswith("Memcpy")]
    places = Counter(str(layer.place) for layer in layers)
    reasons += [f"the profile has {count} of {len(layers)} nodes on {place}" for place, count in places.items()]
    hardware: dict[str, Hardware] = {}
    for name in dict.fromkeys([*wanted, *places]):
        hardware[name], why = _hardware_of(name, settings.get(name, {}), str(report.get("device", "")))
        if why and name in places:
            reasons.append(f"{name} {why}")
    on_cpu = [layer.operator for layer in layers if hardware[str(layer.place)] == "cpu"]
    measurement.evidence.cpu_operators = dict(Counter(on_cpu))
    if any(hardware[place] == "unknown" for place in places):
        measurement.placement = "unknown"
    elif len(on_cpu) < len(layers):
        measurement.placement = "partial" if on_cpu else "accelerator"
    else:
        as_asked = all(hardware[name] == "cpu" for name in wanted) and any(name in places for name in wanted)
        measurement.placement = "cpu" if as_asked else "fallback"


def _absence(provider: str, report: Mapping[str, Any]) -> str:
    if provider in report.get("available_providers", []):
        return f"{provider} is installed but did not start; the launch's stderr.log says why"
    return f"{provider} is not available in the device's ONNX Runtime"


def _hardware_of(provider: str, settings: Mapping[str, str], build: str) -> tuple[Hardware, str]:
    """With the reason, where the provider's name does not tell."""
    name = provider.removesuffix("ExecutionProvider")
    if name == "OpenVINO":
        return _openvino_hardware(settings, build)
    for key, pattern in _CPU_SETTINGS.get(name, {}).items():
        if re.fullmatch(pattern, settings.get(key, ""), re.IGNORECASE):
            return "cpu", f"runs on the CPU, since its {key} is {settings[key]}"
    return "cpu" if name in _CPU_LIBRARIES else "accelerator", ""


def _openvino_hardware(settings: Mapping[str, str], build: str) -> tuple[Hardware, str]:
    """A build names its default device, as in `CPU-OPENVINO_GPU`. A device may be a list, as in `AUTO:GPU,CPU`."""
    device = settings.get("device_type") or build.partition("OPENVINO_")[2]
    kinds = set(re.findall("CPU|GPU|NPU|MYRIAD|VAD", device))
    if kinds == {"CPU"}:
        return "cpu", f"runs on the CPU, since its device_type is {device}"
    if kinds and "CPU" not in kinds:
        return "accelerator", ""
    return "unknown", "does not show which device it chose; name one in its device_type"

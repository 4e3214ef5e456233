"""Where a model ran. LiteRT calls a graph accelerated whatever took it, so that word is never the evidence."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator.backends.litert.options import Options
from orchestrator.plugin import Measurement

# With one of these settings, a delegate that could use an accelerator runs on the CPU.
_CPU_SETTINGS = {
    "backends": r"Cpu(Acc|Ref)(,Cpu(Acc|Ref))*",
    "backend_type": "cpu",
    "nnapi_accelerator_name": "nnapi-reference",
}


@dataclass(frozen=True)
class Delegation:
    """How much of the graph went to the GPU or the delegate that the job asked for."""

    took_some: bool
    took_all: bool
    reason: str
    cpu_operators: Mapping[str, int] = field(default_factory=dict)


def webgpu_delegation(log: str) -> Delegation | None:
    adapter = re.search(r"Selected adapter: (.*), arch=.*adapterType=(.*)", log)
    split = re.search(r"(\d+) operations will run on the GPU, and the remaining (\d+)", log)
    if "Initializing WebGPU-based API from graph" not in log:
        refused = "No operations will run on the GPU" in log or "GPU accelerator could not be loaded" in log
        return Delegation(False, False, "the GPU took no operator") if refused else None
    if adapter is None:
        return None
    share = f"took {split[1]} operators, and left {split[2]} to the CPU" if split else "took the whole graph"
    if "CPU" in adapter[2]:
        return Delegation(False, False, f"{adapter[1]} {share}, but it is software that runs on the CPU")
    return Delegation(True, not split, f"{adapter[1]} {share}")


def judge_placement(measurement: Measurement, options: Options, delegation: Delegation | None) -> None:
    reasons = measurement.evidence.reasons
    if not options.gpu and not options.delegate:
        measurement.placement = "cpu"
        reasons.append("no GPU or delegate was asked for, and XNNPACK runs on the CPU")
    elif delegation is None:
        reasons.append("LiteRT did not say which operators it delegated")
    else:
        reasons.append(delegation.reason)
        measurement.evidence.cpu_operators = dict(delegation.cpu_operators)
        if not delegation.took_some:
            measurement.placement = "fallback"
        elif why := _why_on_the_cpu(options):
            measurement.placement = "cpu"
            reasons.append(f"{options.delegate_name} runs on the CPU, since {why}")
        else:
            measurement.placement = "accelerator" if delegation.took_all else "partial"


def _why_on_the_cpu(options: Options) -> str | None:
    if "xnnpack" in str(options.delegate_name).lower():
        return "it is XNNPACK"
    settings = options.delegate_options
    found = (key for key, pattern in _CPU_SETTINGS.items() if re.fullmatch(pattern, settings.get(key, "")))
    return next((f"its {key} is {settings[key]}" for key in found), None)

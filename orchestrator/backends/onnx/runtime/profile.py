"""ONNX Runtime's JSON profile: the time of each operator, and the provider that ran it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from orchestrator.errors import JobError
from orchestrator.results.types import Layer
from orchestrator.runtimes.base import Measurement

CPU = "CPUExecutionProvider"
# These are other libraries of CPU kernels, not accelerators.
_CPU_LIBRARIES = {f"{name}ExecutionProvider" for name in ("Xnnpack", "Dnnl", "ACL", "ArmNN")}
_SUFFIX = "_kernel_time"


def read_profile(events: Any) -> list[Layer]:
    times: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    try:
        for event in events:
            if event.get("cat") == "Node" and event["name"].endswith(_SUFFIX):
                node = event["name"].removesuffix(_SUFFIX), event["args"]["op_name"], event["args"]["provider"]
                times[node].append(event["dur"] / 1000)
        return [
            # The first run is left out, because it is cold.
            Layer(name=name, operator=operator, place=provider, avg_ms=fmean(runs[1:] or runs))
            for (name, operator, provider), runs in times.items()
        ]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        problem = f"ONNX Runtime's profile is not in the known form: {error!r}"
        raise JobError("incomplete-output", problem, "Use ONNX Runtime 1.14 or later.") from error


def judge_placement(
    measurement: Measurement, asked: Sequence[str], loaded: Sequence[str] | None, layers: list[Layer] | None
) -> None:
    """`loaded` are the session's providers, where known."""
    wanted = [name for name in asked if name != CPU]
    reasons = measurement.evidence.reasons
    if not wanted:
        measurement.placement = "cpu"
        reasons.append(f"only {CPU} was asked for")
        return
    for name in wanted:
        if loaded is not None and name not in loaded:
            reasons.append(f"{name} is not available in the device's ONNX Runtime")
            measurement.warnings.append(reasons[-1])
    if not layers:
        return
    layers = [layer for layer in layers if not layer.operator.startswith("Memcpy")]
    places = Counter(layer.place for layer in layers)
    reasons += [f"the profile has {count} of {len(layers)} nodes on {place}" for place, count in places.items()]
    on_cpu = [layer.operator for layer in layers if layer.place in {CPU, *_CPU_LIBRARIES}]
    measurement.evidence.cpu_operators = dict(Counter(on_cpu))
    if len(on_cpu) < len(layers):
        measurement.placement = "partial" if on_cpu else "accelerator"
    else:
        as_asked = set(wanted) <= _CPU_LIBRARIES and any(name in places for name in wanted)
        measurement.placement = "cpu" if as_asked else "fallback"

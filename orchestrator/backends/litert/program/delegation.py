"""What `benchmark_model`'s log shows of the GPU or the delegate that a job asked for."""

from __future__ import annotations

import re
from collections.abc import Mapping

from orchestrator.backends.litert.options import Options
from orchestrator.backends.litert.placement import Delegation, webgpu_delegation

_PROVIDERS = {"nnapi": "NNAPI", "hexagon": "Hexagon"}
_REPLACED = re.compile(r"Replacing (\d{1,9}) out of (\d{1,9}) node\(s\) with delegate \((\w+)\)(?:.* subgraph (\d+))?")


def provider_of(options: Options) -> str:
    """The interpreter's program knows the job's delegate by this name."""
    return "GPU" if options.gpu else _PROVIDERS.get(str(options.delegate), "EXTERNAL")


def share_of(provider: str, log: str) -> str | None:
    """It is "completely", "partially" or "not", or None if the delegate was never applied."""
    said = re.search(rf"(?:[Aa]pplied|Though) {provider} delegate\b.*? the model graph will (?:be )?(\w+)", log)
    return said[1] if said else None


def applied_delegation(options: Options, log: str, undelegated: Mapping[str, int]) -> Delegation | None:
    """The interpreter's program says what became of each delegate."""
    provider = provider_of(options)
    name = f"the {provider} delegate" if provider != "EXTERNAL" else options.delegate_name
    match share_of(provider, log):
        case "completely":
            return Delegation(True, True, f"{name} took the whole graph")
        case "partially":
            return Delegation(True, False, f"{name} took part of the graph", undelegated)
        case "not":
            return Delegation(False, False, f"{name} took no operator", undelegated)
    if f"Applied {provider} delegate" in log:  # Early builds say no more.
        return None
    return Delegation(False, False, f"{name} could not be created on this device")


def compiled_delegation(options: Options, log: str, graph: int) -> Delegation | None:
    """LiteRT 2's program says nothing itself. On Android, the library logs the nodes that each delegate takes."""
    software = webgpu_delegation(log) if options.gpu else None
    if software and not software.took_some:
        return software
    shares = [one for one in _REPLACED.findall(log) if one[3] in ("", str(graph))]
    wanted = "LITERT_" if options.gpu else "DispatchDelegate"
    for taken, total, name, _ in shares:
        if name.startswith(wanted):
            return Delegation(int(taken) > 0, taken == total, f"{name} took {taken} of {total} nodes")
    if shares:
        return Delegation(False, False, f"the {'GPU' if options.gpu else 'NPU'} took no operator")
    return software

"""What `benchmark_model` prints. Newer builds put `INFO: ` in front of each line."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from orchestrator.plugin import Layer
from orchestrator.plugin.program import Latency, number


@dataclass(frozen=True)
class Timing:
    runs: int
    latency: Latency
    spread_ms: dict[str, float]


@dataclass(frozen=True)
class GraphState:
    """One graph, as it was after the last inference. Old builds do not show it."""

    shapes: dict[int, tuple[int, ...]] = field(default_factory=dict)
    undelegated: Counter[str] = field(default_factory=Counter)


def read_timing(stdout: str) -> Timing | None:
    """There is one line of microseconds for the warm-up, and one for the timed runs."""
    lines = re.findall(r"^(?:INFO: )?count=(\d{1,12})\b(.*)", stdout, re.MULTILINE)
    if len(lines) != 2:
        return None
    warmup, timed = (_milliseconds(figures) for _, figures in lines)
    if "avg" not in timed:
        return None
    latency = Latency(
        init=_figure(r"Initialized session in (\S+?) ?ms", stdout),
        first=warmup.get("first", timed.get("first")),
        min=timed.get("min"),
        max=timed.get("max"),
        avg=timed["avg"],
        p50=timed.get("median"),
    )
    return Timing(int(lines[1][0]), latency, {f"{key}_ms": timed[key] for key in ("std", "p5", "p95") if key in timed})


def _milliseconds(figures: str) -> dict[str, float]:
    pairs = ((name, number(word)) for name, word in re.findall(r" (\w+)=([^\s(]+)", figures))
    found = {name: value / 1000 for name, value in pairs if value is not None and value >= 0}
    # If all the runs took the same time, it prints only that.
    return dict.fromkeys(("first", "min", "max", "avg"), found["curr"]) | found if "curr" in found else {}


def read_peak_memory(log: str) -> float | None:
    return _figure(r"(?:via periodic monitoring|Peak memory): +(\S+)", log) or None


def _figure(pattern: str, text: str) -> float | None:
    match = re.search(pattern, text)
    value = number(match[1]) if match else None
    return value if value is not None and value >= 0 else None


def read_state(stdout: str, graph: int) -> GraphState:
    text = stdout.partition(f"-Subgraph-{graph} has ")[2].partition(f"-Subgraph-{graph} dump has completed")[0]
    tensors = re.findall(r"^Tensor +(\d{1,9}) .* (?:\[([\d,]+)\]|\(null\)) \[-?\d+, -?\d+\)$", text, re.MULTILINE)
    nodes = re.findall(r"^Node +\d+ Operator (?:Custom Name|Builtin Code +\d+) (\S+) \(not delegated\)", text, re.M)
    shapes = {int(slot): tuple(map(int, re.findall(r"\d{1,12}", sizes))) for slot, sizes in tensors}
    return GraphState(shapes, Counter(nodes))


def read_profile(log: str) -> list[Layer]:
    """The tables in order of running. One that comes before this heading is of the model's loading."""
    layers = []
    for table in log.rpartition("Operator-wise Profiling Info")[2].split("= Run Order =")[1:]:
        rows = [[cell.strip() for cell in line.split("\t")] for line in table.partition("\n\n")[0].splitlines()[1:]]
        for cells in rows[1:]:
            row = dict(zip(rows[0], cells, strict=False))  # Old builds have one more column.
            if {"[node type]", "[avg ms]", "[Name]"} <= row.keys():
                layers.append(_layer(row))
    return layers


def _layer(row: dict[str, str]) -> Layer:
    operator, name, each_ms = row["[node type]"], row["[Name]"], number(row["[avg ms]"])
    calls = max(number(row.get("[times called]", "")) or 1, 1)
    place = "delegate" if "Delegate" in operator or name.startswith("Delegate/") or "LITERT_" in operator else "CPU"
    if operator == "DelegateOpInvoke":  # Only the name tells what it is, as in "Delegate/convolution_2d:3".
        operator = name.removeprefix("Delegate/").rpartition(":")[0]
    return Layer(operator=operator, name=name, place=place, avg_ms=each_ms and each_ms * calls)

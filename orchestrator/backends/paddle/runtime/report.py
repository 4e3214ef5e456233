"""`benchmark_bin`'s report on stdout."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import Any

from orchestrator.results.types import Latency, Output
from orchestrator.runtimes.text import number

_BANNER = re.compile(r"^=+ (\w+) Info =+ *$", re.MULTILINE)
_PAIR = re.compile(r"^([A-Za-z][\w ()-]*):[ \t]*(.*)$", re.MULTILINE)
_FIGURE = re.compile(r"^(\w+) *= *(\S+)", re.MULTILINE)
_OUTPUT = re.compile(
    r"^output shape\(NCHW\):([\d ]*)\n"
    r"output tensor \d+ elem num: (\d{1,18})\s+"
    r"output tensor \d+ mean value: (\S+)\s+"
    r"output tensor \d+ standard deviation: (\S+)",
    re.MULTILINE,
)
_TIMES = ("init", "first", "min", "max", "avg")


@dataclass
class Printout:
    # These hold all but the timings and outputs, for a result's details.
    sections: dict[str, Any] = field(default_factory=dict)
    # A time is None where the binary printed NaN or infinity.
    times: dict[str, float | None] = field(default_factory=dict)
    outputs: list[Output] = field(default_factory=list)
    # These are each output's values, if --show_output_elem printed them.
    values: dict[int, list[str]] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        return all(name in self.times for name in _TIMES)

    @property
    def latency(self) -> Latency:
        return Latency(**{name: self.times.get(name) for name in _TIMES})


def read_report(stdout: str) -> Printout:
    """Reads whatever is there. The caller decides what an incomplete report means."""
    _, *pieces = _BANNER.split(stdout)
    bodies = dict(zip(pieces[::2], pieces[1::2], strict=True))
    report = Printout()
    for name in ("Device", "Model", "Runtime", "Backend"):
        if name in bodies:
            report.sections[name.lower()] = _pairs(bodies[name].partition("--- output tensor")[0])
    if saved := re.search(r"^Load paddle model from (.*)\nSave optimized model to (.*)$", stdout, re.MULTILINE):
        report.sections["opt"] = {"source": saved[1].strip(), "saved_to": saved[2].strip()}
    if "Accurancy" in bodies:  # The binary spells it this way.
        report.sections["validation"] = _validation(bodies["Accurancy"])

    times, *memory = re.split(r"Memory Usage\(unit: (\w+)\):", bodies.get("Perf", ""), maxsplit=1)
    report.times = {name: number(value) for name, value in _FIGURE.findall(times)}
    if memory:
        report.sections["memory_mb"] = _memory(*memory)
    if usage := _cpu_usage(stdout):
        report.sections["cpu_usage_percent"] = usage

    for shape, count, mean, std in _OUTPUT.findall(bodies.get("Model", "")):
        sizes = [int(size[:18]) for size in shape.split()]
        report.outputs.append(Output(shape=sizes, count=int(count), mean=number(mean), std=number(std)))
    report.values = printed_values(stdout)
    return report


def printed_values(stdout: str) -> dict[int, list[str]]:
    values: dict[int, list[str]] = {}
    for index, value in re.findall(r"^out\[(\d{1,9})\]\[\d+\]:(\S+)", stdout, re.MULTILINE):
        values.setdefault(int(index), []).append(value)
    return values


def _pairs(body: str) -> dict[str, str]:
    return {re.sub(r"\W+", "_", key.lower()).strip("_"): value.strip() for key, value in _PAIR.findall(body)}


def _validation(body: str) -> dict[str, Any]:
    """Every release counts a hit at one rank for all later ranks too, so the figures are cumulative as printed."""
    top_k = [number(value) or 0 for value in re.findall(r"^Top-\d+ Accurancy: (\S+)", body, re.MULTILINE)]
    return {**{key: value for key, value in _pairs(body).items() if not key.startswith("top_")}, "top_k": top_k}


def _memory(unit: str, body: str) -> dict[str, float | None]:
    """A negative figure means that the run ended before the first sample."""
    scale = 1024 if unit.lower() == "kb" else 1
    figures = {name: number(value) for name, value in _FIGURE.findall(body)}
    return {name: value / scale if value is not None and value > 0 else None for name, value in figures.items()}


def _cpu_usage(stdout: str) -> list[float]:
    """Two threads share stdout, so a figure may be on the line after its label."""
    figures = re.findall(r"^(?:cpu usage ratio: )?(\d{1,6}\.\d{1,6})%", stdout, re.MULTILINE)
    return [float(figure) for figure in figures]


def looks_like_integers(output: Output) -> bool:
    """The binary reads every output as float32, which turns small integers into subnormal numbers."""
    return any(value and abs(value) < math.ldexp(1, -126) for value in (output.mean, output.std))

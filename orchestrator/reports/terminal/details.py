"""All that one result holds, for `orch show` and `orch bench`."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from orchestrator.reports.evidence import evidence
from orchestrator.reports.terminal.console import plain, table
from orchestrator.reports.terminal.tables import describe
from orchestrator.reports.words import job_label, number, pairs
from orchestrator.results.layers import slowest_layers
from orchestrator.results.types import Result

SLOWEST_LAYERS = 15


def print_details(console: Console, result: Result) -> None:
    console.print(plain(f"{result.device}: {job_label(result.job, result.params)} ({result.runtime})", "bold"))
    grid = Table.grid("", "", padding=(0, 2))
    grid.columns[0].no_wrap = True
    grid.columns[1].overflow = "fold"
    for label, text in _lines(result):
        if text:
            grid.add_row(plain(f"  {label}", "dim"), plain(text))
    console.print(grid)
    if result.profile:
        _print_profile(console, result)
    if result.layer_values:
        _print_layer_values(console, result)
    console.print()


def _lines(result: Result) -> Iterator[tuple[str, object]]:
    yield "facts", result.facts and describe(result.facts)
    yield "latency ms", "  ".join(f"{name} {number(value)}" for name, value in result.latency_ms if value is not None)
    yield "throughput", result.throughput_per_s and f"{number(result.throughput_per_s)} inferences/s"
    walls = [number(launch.wall_ms / 1000) for launch in result.launches if launch.wall_ms is not None]
    yield "launches", walls and f"{', '.join(walls)} s"
    for index, output in enumerate(result.outputs):
        kind = " ".join(filter(None, [output.name, output.dtype, str(output.shape)]))
        yield f"output {index}", f"{kind}  mean {number(output.mean)}  std {number(output.std)}"
    for (name, verdict), sentences in zip(result.verdict, evidence(result).values(), strict=True):
        yield name, sentences and f"{verdict}: {'; '.join(sentences)}"
    for attempt in result.attempts:
        yield "tried before", attempt.reason
    for step in result.build:
        agreement = (
            f"cosine {step.cosine:.6f}, largest error {number(step.max_error)}" if step.cosine is not None else ""
        )
        yield (
            "built by",
            "; ".join(filter(None, [f"{step.step} {pairs(step.options)}".strip(), agreement, *step.notes])),
        )
    for name, detail in result.details.items():
        if not isinstance(detail, list):  # Lists are too long to show, and are in the JSON.
            yield (
                name.replace("_", " "),
                pairs({k: v for k, v in detail.items() if v != ""}) if isinstance(detail, dict) else str(detail),
            )
    yield "environment", result.environment or ""
    yield "versions", pairs(result.versions)
    yield "artefacts", result.artifacts


def _print_profile(console: Console, result: Result) -> None:
    rows = [
        [index, layer.operator, layer.name, layer.place, shapes, number(layer.avg_ms), f"{share:.1%}"]
        for index, layer, shapes, share in slowest_layers(result.profile, SLOWEST_LAYERS)
    ]
    console.print(f"\nthe {len(rows)} slowest of {len(result.profile)} layers")
    console.print(table([">#", "operator", "name or kernel", "place", "shapes", ">avg ms", ">share"], rows))


def _print_layer_values(console: Console, result: Result) -> None:
    rows = [[one.operator, one.tensor, one.shape, number(one.mean), number(one.std)] for one in result.layer_values]
    console.print("\nwhat each layer produced")
    console.print(table(["operator", "tensor", "shape", ">mean", ">std"], rows))

"""All that one result holds, for `orch show` and `orch bench`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rich.console import Console, Group, NewLine, RenderableType

from orchestrator.reports.evidence import evidence
from orchestrator.reports.metrics import described
from orchestrator.reports.sustained import energy_text, sustained_text, window_table
from orchestrator.reports.terminal.console import heading, labelled, table
from orchestrator.reports.terminal.tables import describe
from orchestrator.reports.words import job_label, number, pairs
from orchestrator.results.layers import slowest_layers
from orchestrator.results.types import Result

SLOWEST_LAYERS = 15


def print_details(console: Console, results: Iterable[Result]) -> None:
    """They are printed in one call, which costs more than a result's own text does."""
    console.print(Group(*(part for result in results for part in _parts(result))), crop=False)


def _parts(result: Result) -> Iterator[RenderableType]:
    yield heading(f"{result.device}: {job_label(result.job, result.params)} ({result.runtime})")
    yield labelled((f"  {label}", text) for label, text in _lines(result) if text)
    if result.sustained:
        yield "\nlatency by window"
        yield table(*window_table(result.sustained))
    if result.profile:
        yield from _profile(result)
    if result.layer_values:
        yield from _layer_values(result)
    yield NewLine()


def _lines(result: Result) -> Iterator[tuple[str, object]]:
    yield "facts", result.facts and describe(result.facts)
    yield "latency ms", "  ".join(f"{name} {number(value)}" for name, value in result.latency_ms if value is not None)
    yield "throughput", result.throughput_per_s and f"{number(result.throughput_per_s)} inferences/s"
    yield "sustained", sustained_text(result)
    yield "energy", energy_text(result)
    for name, metric in result.metrics.items():
        yield name, described(metric)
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


def _profile(result: Result) -> Iterator[RenderableType]:
    rows = [
        [index, layer.operator, layer.name, layer.place, shapes, number(layer.avg_ms), f"{share:.1%}"]
        for index, layer, shapes, share in slowest_layers(result.profile, SLOWEST_LAYERS)
    ]
    yield f"\nthe {len(rows)} slowest of {len(result.profile)} layers"
    yield table([">#", "operator", "name or kernel", "place", "shapes", ">avg ms", ">share"], rows)


def _layer_values(result: Result) -> Iterator[RenderableType]:
    rows = [[one.operator, one.tensor, one.shape, number(one.mean), number(one.std)] for one in result.layer_values]
    yield "\nwhat each layer produced"
    yield table(["operator", "tensor", "shape", ">mean", ">std"], rows)

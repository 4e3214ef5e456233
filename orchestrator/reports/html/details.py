"""What the page shows of a chosen result. Long series are summarised here, to keep the file small."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from orchestrator.reports.evidence import evidence
from orchestrator.reports.grades import VERDICT_GRADES
from orchestrator.reports.html.overview import moved, rounded
from orchestrator.reports.labels import plain_value
from orchestrator.reports.logs import log_tails
from orchestrator.reports.metrics import interval
from orchestrator.reports.report import Entry
from orchestrator.reports.reproduction import command_of, replay_line
from orchestrator.reports.sustained import energy_text, sustained_text
from orchestrator.reports.terminal.tables import describe
from orchestrator.reports.words import number, pairs
from orchestrator.results.layers import slowest_layers
from orchestrator.results.metrics import change_between
from orchestrator.results.types import Attempt, History, Result, StepChange

MOST_BINS = 40
MOST_READINGS = 120
MOST_LAYERS = 12


def details(entry: Entry, run_id: str) -> dict[str, Any]:
    result = entry.result
    reasons = evidence(entry.result)
    return {
        "latency": {name: rounded(value) for name, value in result.latency_ms},
        "verdicts": [
            {"name": name, "word": word, "grade": VERDICT_GRADES[word], "evidence": reasons[name]}
            for name, word in result.verdict
        ],
        "warnings": result.warnings,
        "attempts": [_attempt(count, attempt) for count, attempt in enumerate(result.attempts, 1)],
        "reproduce": {name: text for name, text in _reproduce(result, run_id).items() if text},
        "windows": _windows(result),
        "sustained": sustained_text(result),
        "energy": energy_text(result),
        "logs": log_tails(result),
        "histogram": _histogram(result),
        "launches": _launches(result),
        "temperatures": _temperatures(result),
        "profile": _profile(result),
        "history": _history(entry.histories.get(None)),
        "differences": [moved(one) for name, one in entry.differences.items() if name not in result.metrics],
        "metrics": [_metric(entry, name) for name in result.metrics],
        "setup": {name: text for name, text in _setup(result).items() if text},
    }


def _attempt(count: int, attempt: Attempt) -> str:
    took = "" if attempt.avg_ms is None else f" took {number(attempt.avg_ms)} ms and"
    return f"Try {count}{took} was set aside: {attempt.reason}"


def _reproduce(result: Result, run_id: str) -> dict[str, str | None]:
    return {
        "On the host": replay_line(result, run_id),
        "The job's command": command_of(result),
        "Artefacts": result.artifacts,
    }


def _windows(result: Result) -> list[dict[str, Any]]:
    return [
        {"seconds": rounded(one.end_s), "ms": rounded(one.avg_ms), "throttled": bool(one.throttled)}
        for one in (result.sustained.windows if result.sustained else [])
    ]


def _histogram(result: Result) -> dict[str, Any] | None:
    samples = [sample for launch in result.launches for sample in launch.samples_ms if math.isfinite(sample)]
    if not samples:
        return None
    low, high = min(samples), max(samples)
    bins = min(MOST_BINS, 2 * math.isqrt(len(samples)))
    counts = np.histogram(samples, bins)[0].tolist() if low < high else [len(samples)]
    return {"low": low, "high": high, "counts": counts}


def _launches(result: Result) -> list[dict[str, Any]]:
    return [
        {"number": launch.number, **{name: rounded(getattr(launch.latency_ms, name)) for name in ("min", "avg", "max")}}
        for launch in result.launches
        if launch.latency_ms.avg is not None
    ]


def _temperatures(result: Result) -> list[tuple[float, float, bool]]:
    """Seconds since the job began, °C, and whether that launch was throttled."""
    readings = sorted(
        (round(launch.started_s + reading.at_s, 2), round(reading.temperature_c, 1), bool(launch.throttled))
        for launch in (*result.launches, *result.discarded_launches)
        for reading in launch.sensors
        if reading.temperature_c is not None
    )
    stride = math.ceil(len(readings) / MOST_READINGS) or 1
    # The hottest of each stretch, so that thinning never hides the peak.
    return [max(readings[start : start + stride], key=lambda one: one[1]) for start in range(0, len(readings), stride)]


def _profile(result: Result) -> dict[str, Any] | None:
    slowest = [
        layer.model_dump(include={"operator", "name", "place"})
        | {"number": index, "shapes": shapes, "ms": rounded(layer.avg_ms), "share": rounded(share)}
        for index, layer, shapes, share in slowest_layers(result.profile, MOST_LAYERS)
        if layer.avg_ms
    ]
    return {"count": len(result.profile), "slowest": slowest} if slowest else None


def _metric(entry: Entry, name: str) -> dict[str, Any]:
    metric = entry.result.metrics[name]
    return {
        "name": name,
        "value": rounded(metric.value),
        "unit": metric.unit,
        "better": metric.better,
        "interval": interval(metric),
        "samples": list(map(rounded, metric.samples)),
        "difference": moved(entry.differences[name]) if name in entry.differences else None,
        "history": _history(entry.histories.get(name)),
    }


def _history(history: History | None) -> dict[str, Any] | None:
    if history is None:
        return None
    runs = [point.run_id for point in history.points]
    days = [point.started_at[:10] for point in history.points]
    minutes = [f"{point.started_at[:16].replace('T', ' ')} UTC" for point in history.points]
    return {
        **history.model_dump(include={"metric", "unit", "better"}),
        "runs": runs,
        "dates": days if len(set(days)) == len(days) else minutes,
        "values": [rounded(point.level) for point in history.points],
        "steps": [{"at": runs.index(step.run_id), **_step(step)} for step in history.steps],
    }


def _step(step: StepChange) -> dict[str, float | None]:
    before, after = step.levels
    return {"before": rounded(before), "after": rounded(after), "change": rounded(change_between(before, after))}


def _setup(result: Result) -> dict[str, str | None]:
    walls = [launch.wall_ms for launch in result.launches if launch.wall_ms is not None]
    options = result.settings.get("options") or {}
    return {
        "Device": describe(result.facts) if result.facts else None,
        "Environment": result.environment,
        "Versions": pairs(result.versions),
        "Options": pairs({name: plain_value(value, name) for name, value in options.items()}),
        "Built by": " → ".join(step.step for step in result.build),
        "Wall ms": ", ".join(f"{wall:.0f}" for wall in walls),
        "Started": result.started_at,
    }

"""What the page needs at once: a short row for each result, for the grid and the table."""

from __future__ import annotations

import math
from typing import Any

from orchestrator.reports.evidence import movement
from orchestrator.reports.grades import GRADES
from orchestrator.reports.report import Entry, Report
from orchestrator.reports.words import job_label, number
from orchestrator.results.types import Difference


def overview(report: Report) -> dict[str, Any]:
    missing = [one for one in report.differences if one.outcome == "missing" and one.base_ms]
    return {
        "grades": {name: legend._asdict() for name, legend in GRADES.items()},
        "compared": report.comparison is not None,
        "rows": [_row(index, entry) for index, entry in enumerate(report.entries)],
        "missing": [{"device": one.device, "job": job_label(one.job, one.params), **moved(one)} for one in missing],
    }


def best_results(report: Report) -> list[tuple[int, Entry, float, str]]:
    """Each job's best result that did not fail, with its place in the run, its figure and that figure's unit.

    A job that has no latency goes by its first metric.
    """
    ranked = []
    for index, entry in enumerate(report.entries):
        result = entry.result
        if result.status == "ok" and (average := result.latency_ms.avg):
            ranked.append((average, (index, entry, average, "ms")))
        elif result.status == "ok" and result.metrics:
            name, metric = next(iter(result.metrics.items()))
            rank = -metric.value if metric.better == "higher" else metric.value
            ranked.append((rank, (index, entry, metric.value, metric.unit or name)))
    best: dict[str, tuple[int, Entry, float, str]] = {}
    for _, found in sorted(ranked):
        best.setdefault(found[1].result.job, found)
    return sorted(best.values())


def rounded(value: float | None) -> float | None:
    """With the digits that every report shows, so that the page can print it as it is."""
    return float(number(value)) if value is not None and math.isfinite(value) else None


def _row(index: int, entry: Entry) -> dict[str, Any]:
    result = entry.result
    score = result.evaluation
    return {
        "index": index,
        "device": result.device,
        "job": entry.label,
        "runtime": result.runtime,
        "grade": entry.grade,
        "concerns": ", ".join(entry.concerns),
        "error": result.error and result.error.model_dump(),
        "avg": rounded(result.latency_ms.avg),
        "p99": rounded(result.latency_ms.p99),
        "spread": rounded(result.evidence.stability.half_width),
        "memory": rounded(result.peak_memory_mb),
        "metrics": [
            *({"name": name, "value": rounded(one.value), "unit": one.unit} for name, one in result.metrics.items()),
            *([{"name": score.metric, "value": rounded(100 * score.value), "unit": "%"}] if score else []),
        ],
        **({**moved(entry.difference), "changed": entry.changed} if entry.difference else {}),
    }


def moved(difference: Difference) -> dict[str, Any]:
    return {
        "outcome": difference.outcome,
        "metric": difference.metric,
        "change": rounded(difference.change),
        "movement": movement(difference),
        "changed": difference.changed,
    }

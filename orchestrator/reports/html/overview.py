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
        "missing": [{"device": one.device, "job": job_label(one.job, one.params), **_moved(one)} for one in missing],
    }


def fastest(report: Report) -> list[tuple[int, Entry]]:
    """Each job's quickest result that did not fail, with its place in the run."""
    timed = [
        (average, index, entry)
        for index, entry in enumerate(report.entries)
        if entry.result.status == "ok" and (average := entry.result.latency_ms.avg)
    ]
    best: dict[str, tuple[int, Entry]] = {}
    for _, index, entry in sorted(timed):
        best.setdefault(entry.result.job, (index, entry))
    return sorted(best.values())


def rounded(value: float | None) -> float | None:
    """With the digits that every report shows, so that the page can print it as it is."""
    return float(number(value)) if value is not None and math.isfinite(value) else None


def _row(index: int, entry: Entry) -> dict[str, Any]:
    result = entry.result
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
        **(_moved(entry.difference) if entry.difference else {}),
    }


def _moved(difference: Difference) -> dict[str, Any]:
    return {
        "outcome": difference.outcome,
        "change": rounded(difference.change),
        "movement": movement(difference),
        "changed": difference.changed,
    }

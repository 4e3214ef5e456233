"""What the page needs at once: a short row for each result, for the grid and the table."""

from __future__ import annotations

import math
from typing import Any

from orchestrator.reports.evidence import movement
from orchestrator.reports.grades import GRADES
from orchestrator.reports.html.naming import addresses
from orchestrator.reports.labels import plain_params
from orchestrator.reports.report import Entry, Report
from orchestrator.reports.words import job_label, number
from orchestrator.results.ranking import can_win
from orchestrator.results.timings import average_ms, wall_ms
from orchestrator.results.types import Difference


def overview(report: Report) -> dict[str, Any]:
    links = addresses(report.run.results)
    missing = [one for one in report.differences if one.outcome == "missing" and one.base_ms]
    return {
        "grades": {name: legend._asdict() for name, legend in GRADES.items()},
        "compared": report.comparison is not None,
        "rows": [_row(index, entry, links[index]) for index, entry in enumerate(report.entries)],
        "notRun": [{"device": one.device, "job": job_label(one.job, one.params)} for one in report.run.not_run],
        "hasHistory": any(len(history.points) > 1 for history in report.histories),
        "missing": [{"device": one.device, "job": job_label(one.job, one.params), **moved(one)} for one in missing],
    }


def best_results(report: Report) -> list[tuple[int, float, str]]:
    """Each job's best usable result: its place in the run, its figure and that figure's unit.

    A job that has no latency goes by its first metric, or else by the time that its command took.
    """
    ranked = []
    for index, result in enumerate(report.run.results):
        if not can_win(result):
            continue
        if result.metrics and not result.latency_ms.avg:
            name, metric = next(iter(result.metrics.items()))
            rank = -metric.value if metric.better == "higher" else metric.value
            ranked.append((rank, (index, metric.value, metric.unit or name)))
        elif ms := average_ms(result):
            ranked.append((ms, (index, ms, "ms")))
    best: dict[str, tuple[int, float, str]] = {}
    for _, found in sorted(ranked):
        best.setdefault(report.run.results[found[0]].job, found)
    return sorted(best.values())


def rounded(value: float | None) -> float | None:
    """With the digits that every report shows, so that the page can print it as it is."""
    return float(number(value)) if value is not None and math.isfinite(value) else None


def _row(index: int, entry: Entry, address: str) -> dict[str, Any]:
    result = entry.result
    score = result.evaluation
    return {
        "index": index,
        "device": result.device,
        "address": address,
        "job": job_label(result.job, result.params),
        "name": result.job,
        "params": plain_params(result.params),
        "status": result.status,
        "verdicts": dict(result.verdict),
        "step": _last_step(entry),
        "runtime": result.runtime,
        "grade": entry.grade,
        "concerns": ", ".join(entry.concerns),
        "error": result.error and result.error.model_dump(),
        "avg": rounded(result.latency_ms.avg),
        "wall": rounded(wall_ms(result)),
        "p99": rounded(result.latency_ms.p99),
        "spread": rounded(result.evidence.stability.half_width),
        "memory": rounded(result.peak_memory_mb),
        "metrics": [
            *({"name": name, "value": rounded(one.value), "unit": one.unit} for name, one in result.metrics.items()),
            *([{"name": score.metric, "value": rounded(100 * score.value), "unit": "%"}] if score else []),
        ],
        **({**moved(entry.difference), "changed": entry.changed} if entry.difference else {}),
    }


def _last_step(entry: Entry) -> str | None:
    """It is "worse" if the latest step of any of the job's histories was."""
    improved = [
        (history.steps[-1].levels[1] > history.steps[-1].levels[0]) == (history.better == "higher")
        for history in entry.histories.values()
        if history.steps
    ]
    return None if not improved else "better" if all(improved) else "worse"


def moved(difference: Difference) -> dict[str, Any]:
    return {
        "outcome": difference.outcome,
        "metric": difference.metric,
        "change": rounded(difference.change),
        "movement": movement(difference),
        "changed": difference.changed,
    }

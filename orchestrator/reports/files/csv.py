"""A run as CSV: one row for each result, with numbers at full precision."""

from __future__ import annotations

import csv
import io

from orchestrator.reports.report import Entry, Report
from orchestrator.reports.words import pairs, printable
from orchestrator.results.rows import figures_of, long_run_figures, metric_names, metrics_of, score_figures
from orchestrator.results.types import Difference, Result

_FORMULA_STARTS = ("=", "+", "-", "@")


def render(report: Report) -> str:
    # The header comes from a blank result, so that a run with no results has one too.
    blank = Entry(Result(device="", job="", runtime=""))
    metrics = metric_names(report.run)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, _row(report, blank, metrics)))
    writer.writerows(map(_cell, _row(report, entry, metrics).values()) for entry in report.entries)
    return text.getvalue()


def _row(report: Report, entry: Entry, metrics: list[str]) -> dict[str, object]:
    result = entry.result
    row: dict[str, object] = {"run_id": report.run.run_id, "device": result.device, "job": result.job}
    row["params"] = pairs(result.params)
    against = _against_baseline(entry.differences.get(None)) if report.comparison else {}
    metrics_against = {
        f"metrics.{name}.{field}": getattr(entry.differences.get(name), field, None)
        for name in (metrics if report.comparison else [])
        for field in ("outcome", "base_value", "change", "p_value")
    }
    row |= {**figures_of(result), **against, **long_run_figures(result), **score_figures(result)}
    if report.comparison:
        score = entry.differences.get(result.evaluation.metric) if result.evaluation else None
        row |= {f"evaluation_{field}": getattr(score, field, None) for field in ("outcome", "base_value", "p_value")}
    return {**row, **metrics_of(result, metrics), **metrics_against}


def _against_baseline(difference: Difference | None) -> dict[str, object]:
    figures = {name: getattr(difference, name, None) for name in ("outcome", "base_ms", "change", "p_value")}
    return {**figures, "changed": difference and "; ".join(difference.changed)}


def _cell(value: object) -> object:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text

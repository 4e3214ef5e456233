"""A run as CSV: one row for each result, with numbers at full precision."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable
from operator import attrgetter

from orchestrator.reports.report import Entry, Report
from orchestrator.reports.words import pairs, printable
from orchestrator.results.types import Latency, Verdict

Columns = dict[str, Callable[[Entry], object]]

_FORMULA_STARTS = ("=", "+", "-", "@")


def _optional(record: str, field: str) -> Callable[[Entry], object]:
    return lambda entry: getattr(attrgetter(record)(entry), field, None)


COLUMNS: Columns = {
    "device": attrgetter("result.device"),
    "job": attrgetter("result.job"),
    "params": lambda entry: pairs(entry.result.params),
    "runtime": attrgetter("result.runtime"),
    "status": attrgetter("result.status"),
    **{f"{name}_ms": attrgetter(f"result.latency_ms.{name}") for name in Latency.model_fields},
    "avg_low_ms": attrgetter("result.evidence.stability.low_ms"),
    "avg_high_ms": attrgetter("result.evidence.stability.high_ms"),
    "launches": lambda entry: len(entry.result.launches),
    "throughput_per_s": attrgetter("result.throughput_per_s"),
    "peak_memory_mb": attrgetter("result.peak_memory_mb"),
    "peak_c": attrgetter("result.evidence.thermal.peak_c"),
    **{name: attrgetter(f"result.verdict.{name}") for name in Verdict.model_fields},
    **{f"error_{name}": _optional("result.error", name) for name in ("code", "message", "fix")},
}
BASELINE_COLUMNS: Columns = {
    **{name: _optional("difference", name) for name in ("outcome", "base_ms", "change", "p_value")},
    "changed": lambda entry: entry.difference and "; ".join(entry.difference.changed),
}


def render(report: Report) -> str:
    columns = COLUMNS | BASELINE_COLUMNS if report.comparison else COLUMNS
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["run_id", *columns])
    for entry in report.entries:
        writer.writerow([report.run.run_id, *(_cell(read(entry)) for read in columns.values())])
    return text.getvalue()


def _cell(value: object) -> object:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text

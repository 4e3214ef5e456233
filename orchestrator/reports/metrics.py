"""A job's own metrics as text, the same in every report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from orchestrator.reports.words import job_label, number
from orchestrator.results.types import Metric, Result

# A header that starts with `>` is a column of numbers.
HEADERS = ["Device", "Job", "Metric", ">Value", "Unit", ">95% interval", ">Launches", "Better"]


def metric_rows(results: Iterable[Result]) -> Iterator[list[str]]:
    for result in results:
        for name, one in result.metrics.items():
            figures = [number(one.value), one.unit or "-", interval(one) or "-", str(len(one.samples))]
            yield [result.device, job_label(result.job, result.params), name, *figures, one.better]


def amount(value: float | None, unit: str | None) -> str:
    return f"{number(value)} {unit}" if unit and value is not None else number(value)


def interval(metric: Metric) -> str | None:
    return None if metric.low is None else f"{number(metric.low)} to {number(metric.high)}"


def described(metric: Metric) -> str:
    """Such as `42 t/s (95% interval 41 to 43; higher is better)`."""
    bounds = "" if metric.low is None else f"95% interval {interval(metric)}; "
    return f"{amount(metric.value, metric.unit)} ({bounds}{metric.better} is better)"

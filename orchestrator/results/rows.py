"""Results as flat rows, for data frames and spreadsheets."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.results.types import Result, Run


def rows_for(run: Run) -> list[dict[str, Any]]:
    params = dict.fromkeys(name for result in run.results for name in result.params)
    metrics = metric_names(run)
    return [
        {
            "run_id": run.run_id,
            "device": result.device,
            "job": result.job,
            **{f"params.{name}": _flat(result.params.get(name)) for name in params},
            **figures_of(result),
            **long_run_figures(result),
            **score_figures(result),
            **metrics_of(result, metrics),
        }
        for result in run.results
    ]


def figures_of(result: Result) -> dict[str, Any]:
    """How a job went, as the columns that `Run.rows` and the CSV report share."""
    return {
        "runtime": result.runtime,
        "status": result.status,
        **{f"{name}_ms": value for name, value in result.latency_ms},
        "avg_low_ms": result.evidence.stability.low_ms,
        "avg_high_ms": result.evidence.stability.high_ms,
        "launches": len(result.launches),
        "throughput_per_s": result.throughput_per_s,
        "peak_memory_mb": result.peak_memory_mb,
        "peak_c": result.evidence.thermal.peak_c,
        **{name: word for name, word in result.verdict if name != "load"},
        **{f"error_{name}": getattr(result.error, name, None) for name in ("code", "message", "fix")},
        "load": result.verdict.load,  # Later columns go last, for programs that read them by position.
    }


def long_run_figures(result: Result) -> dict[str, Any]:
    fields = {
        "sustained": ("first_ms", "last_ms", "slowdown"),
        "energy": ("mj_per_inference", "avg_w", "idle_w", "source"),
    }
    return {f"{part}_{name}": getattr(getattr(result, part), name, None) for part in fields for name in fields[part]}


def score_figures(result: Result) -> dict[str, Any]:
    names = ("metric", "value", "low", "high", "reference_value", "samples")
    return {f"evaluation_{name}": getattr(result.evaluation, name, None) for name in names}


def metric_names(run: Run) -> list[str]:
    return list(dict.fromkeys(name for result in run.results for name in result.metrics))


def metrics_of(result: Result, names: list[str]) -> dict[str, Any]:
    """The columns of these metrics, which are empty for one that the job does not have."""
    suffixes = {"value": "", "low": ".low", "high": ".high", "unit": ".unit"}
    return {
        f"metrics.{name}{suffix}": getattr(result.metrics.get(name), field, None)
        for name in names
        for field, suffix in suffixes.items()
    }


def _flat(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | dict) else value

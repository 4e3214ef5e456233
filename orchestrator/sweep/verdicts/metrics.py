"""A job's own metrics over its launches: their figures, whether they are steady, and their budgets."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.errors import JobError
from orchestrator.results.metrics import metric_of, spread_of
from orchestrator.results.types import Launch, Metric, Result
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.verdicts.stability import STABLE_WITHIN, advice_on_noise


def summarise_metrics(result: Result, spec: JobSpec) -> None:
    """It follows the verdict on the latency's stability, which a noisy metric overrules."""
    for name, metric in spec.metrics.items():
        samples = [launch.metrics[name] for launch in result.launches]
        result.metrics[name] = metric_of(samples, metric.unit, metric.better)
    evidence = result.evidence.stability
    evidence.metrics = spreads_of(result.launches)
    if not evidence.metrics or result.verdict.stability == "noisy":
        return
    evidence.within = spec.stability.within or STABLE_WITHIN
    name, spread = max(evidence.metrics.items(), key=lambda item: item[1])
    result.verdict.stability = "stable" if spread <= evidence.within else "noisy"
    if result.verdict.stability == "noisy":
        advice = advice_on_noise(result, spec, spread / evidence.within)
        evidence.advice = f"{name} is known only to ±{spread:.0%}; {advice}"


def spreads_of(launches: Sequence[Launch]) -> dict[str, float]:
    names = launches[0].metrics if len(launches) > 1 else {}
    return {name: spread_of([launch.metrics[name] for launch in launches]) for name in names}


def require_metric_budget(name: str, metric: Metric, limit: float, *, was_busy: bool) -> None:
    is_floor = metric.better == "higher"
    if metric.value < limit if is_floor else metric.value > limit:
        problem = f"{name} is {metric.value:.6g}, {'under' if is_floor else 'over'} its budget of {limit:g}"
        fix = f"Find what changed with `orch compare`, or {'lower' if is_floor else 'raise'} the job's 'budget'."
        raise JobError("over-budget", problem, f"{fix} Other work held the job up." if was_busy else fix)

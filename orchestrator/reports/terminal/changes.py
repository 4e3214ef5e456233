"""Comparisons and histories as tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import Console

from orchestrator.reports.metrics import amount
from orchestrator.reports.terminal.console import coloured, plain, table
from orchestrator.reports.words import change_interval, job_label, jobs_compared, number
from orchestrator.results.layers import Pair
from orchestrator.results.metrics import change_between
from orchestrator.results.types import Comparison, Difference, History, StepChange

_BARS = "▁▂▃▄▅▆▇█"


def print_comparison(console: Console, comparison: Comparison) -> None:
    def row(one: Difference) -> list[object]:
        change = None if one.change is None else f"{one.change:+.1%}"
        interval = None if one.low is None else change_interval(one.low, one.high)
        job = [one.device, job_label(one.job, one.params)]
        if one.metric is None:
            return [*job, coloured(one.outcome), number(one.base_ms), number(one.new_ms), change, interval]
        values = number(one.base_value), number(one.new_value)
        return [*job, one.metric, coloured(one.outcome), *values, one.unit, change, interval]

    headers = ["device", "job", "outcome", ">base ms", ">new ms", ">change", ">95% interval"]
    console.print(table(headers, [row(one) for one in comparison.differences if one.metric is None]))
    console.print()
    if metrics := [row(one) for one in comparison.differences if one.metric is not None]:
        headers = ["device", "job", "metric", "outcome", ">base", ">new", "unit", ">change", ">95% interval"]
        console.print(table(headers, metrics))
        console.print()
    for one in comparison.differences:
        if notes := [*_notes(one), *(f"changed: {text}" for text in one.changed)]:
            subject = ": ".join(filter(None, [one.device, job_label(one.job, one.params), one.metric]))
            console.print(plain(f"{subject}: {'; '.join(notes)}"), soft_wrap=True)
    counts = Counter(one.outcome for one in comparison.differences)
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    summary = "; ".join(filter(None, [outcomes, jobs_compared(comparison.compared)]))
    sides = comparison.new if comparison.new == comparison.base else f"{comparison.new} against {comparison.base}"
    console.print(f"{sides}: {summary}", soft_wrap=True)
    for reason, count in Counter(one.reason for one in comparison.differences if one.outcome == "inconclusive").items():
        console.print(plain(f"inconclusive ({count}): {reason}"), soft_wrap=True)
    if counts["drift"] and not comparison.fail_on_drift:
        console.print("drift: look at the device itself; it gives status 3 only with --fail-on-drift", soft_wrap=True)


def _notes(one: Difference) -> Iterator[str]:
    if one.paired and one.metric:
        yield "measured in pairs"
    elif one.paired and one.change is not None and one.low is not None and one.high is not None:
        interval = f"95% interval {1 + one.low:.3f} to {1 + one.high:.3f}"
        yield f"in pairs, it takes {1 + one.change:.3f} times as long ({interval})"
    if one.reason and (one.outcome == "drift" or (one.change is None and one.outcome != "inconclusive")):
        yield one.reason


def print_histories(console: Console, histories: Sequence[History]) -> None:
    def row(history: History) -> list[object]:
        values = [point.level for point in history.points]
        job = [history.device, job_label(history.job, history.params)]
        trend = [len(values), _sparkline(values[-20:]), number(values[-1])]
        steps = "\n".join(_step(step, history) for step in history.steps) or None
        return [*job, *trend, steps] if history.metric is None else [*job, history.metric, *trend, history.unit, steps]

    times = [row(one) for one in histories if one.metric is None]
    console.print(table(["device", "job", ">runs", "trend", ">last ms", "steps"], times))
    if metrics := [row(one) for one in histories if one.metric is not None]:
        console.print()
        console.print(table(["device", "job", "metric", ">runs", "trend", ">last", "unit", "steps"], metrics))


def _step(step: StepChange, history: History) -> str:
    before, after = step.levels
    text = f"{change_between(before, after):+.0%} at {step.run_id}, to {amount(after, history.unit)}"
    if history.metric is None:
        return text
    return f"{text} ({'better' if (after > before) == (history.better == 'higher') else 'worse'})"


def print_divergence(console: Console, pairs: Sequence[Pair], position: int | None) -> None:
    if position is None:
        console.print(f"the {len(pairs)} layers that both results have agree")
        return
    rows = [
        [index + 1, one.operator, one.tensor, *map(number, (one.mean, other.mean, one.std, other.std))]
        for index, (one, other) in enumerate(pairs)
        if position - 2 <= index <= position
    ]
    console.print(table([">layer", "operator", "tensor", ">mean", ">other mean", ">std", ">other std"], rows))
    one, other = pairs[position]
    where = f"{one.operator} ({one.place} against {other.place})"
    console.print(plain(f"\nthey first diverge at layer {position + 1} of {len(pairs)}: {where}"), soft_wrap=True)


def _sparkline(values: list[float]) -> str:
    """At least 20% tall, so that noise looks like noise."""
    low = min(values)
    span = max(max(values) - low, abs(low) * 0.2) or 1
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)

"""Comparisons and histories as tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import Console

from orchestrator.reports.terminal.console import coloured, plain, table
from orchestrator.reports.words import job_label, jobs_compared, number
from orchestrator.results.layers import Pair
from orchestrator.results.types import Comparison, Difference, History

_BARS = "▁▂▃▄▅▆▇█"


def print_comparison(console: Console, comparison: Comparison) -> None:
    def row(one: Difference) -> list[object]:
        change = None if one.change is None else f"{one.change:+.1%}"
        interval = None if one.low is None else f"{one.low:+.1%} to {one.high:+.1%}"
        times = number(one.base_ms), number(one.new_ms)
        return [one.device, job_label(one.job, one.params), coloured(one.outcome), *times, change, interval]

    headers = ["device", "job", "outcome", ">base ms", ">new ms", ">change", ">95% interval"]
    console.print(table(headers, map(row, comparison.differences)))
    console.print()
    for one in comparison.differences:
        if notes := [*_notes(one), *(f"changed: {text}" for text in one.changed)]:
            console.print(plain(f"{one.device}: {job_label(one.job, one.params)}: {'; '.join(notes)}"), soft_wrap=True)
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
    if one.paired and one.change is not None and one.low is not None and one.high is not None:
        interval = f"95% interval {1 + one.low:.3f} to {1 + one.high:.3f}"
        yield f"in pairs, it takes {1 + one.change:.3f} times as long ({interval})"
    if one.reason and (one.outcome == "drift" or (one.change is None and one.outcome != "inconclusive")):
        yield one.reason


def print_histories(console: Console, histories: Sequence[History]) -> None:
    def row(history: History) -> list[object]:
        times = [point.avg_ms for point in history.points]
        steps = [
            f"{step.after_ms / step.before_ms - 1:+.0%} at {step.run_id}, to {number(step.after_ms)} ms"
            for step in history.steps
        ]
        label = job_label(history.job, history.params)
        return [history.device, label, len(times), _sparkline(times[-20:]), number(times[-1]), "\n".join(steps) or None]

    console.print(table(["device", "job", ">runs", "trend", ">last ms", "steps"], map(row, histories)))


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
    span = max(max(values) - low, low * 0.2)
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)

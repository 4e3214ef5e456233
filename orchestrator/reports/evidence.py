"""The evidence for each verdict, and for a comparison, as short sentences."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.reports.evaluation import score_sentence
from orchestrator.reports.metrics import amount
from orchestrator.reports.words import change_interval, number, pairs
from orchestrator.results.types import Difference, Result


def evidence(result: Result) -> dict[str, list[str]]:
    """By the verdict's name."""
    writers = {
        "placement": _placement,
        "accuracy": _accuracy,
        "thermal": _thermal,
        "stability": _stability,
        "load": _load,
    }
    return {name: list(write(result)) for name, write in writers.items()}


def movement(difference: Difference) -> str:
    """How a job's latency or metric moved since the baseline, or why that cannot be said."""
    if difference.change is None:
        return ": ".join(filter(None, [difference.metric, difference.reason]))
    if difference.metric:
        values = (
            f"{difference.metric}: {number(difference.base_value)} → {amount(difference.new_value, difference.unit)}"
        )
    else:
        values = f"{number(difference.base_ms)} → {number(difference.new_ms)} ms"
    if difference.low is None:
        return f"{values}, {difference.change:+.1%}; {difference.reason}"
    interval = f"95% interval {change_interval(difference.low, difference.high)}"
    caveat = f"; {difference.reason}" if difference.outcome in ("inconclusive", "drift") else ""
    return f"{values}, {difference.change:+.1%}{' in pairs' if difference.paired else ''} ({interval}){caveat}"


def _placement(result: Result) -> Iterator[str]:
    found = result.evidence.placement
    yield from found.reasons
    if result.verdict.placement == "cpu" and not found.reasons:
        yield "on the CPU, as asked"
    if found.cpu_operators:
        yield f"on the CPU: {pairs(found.cpu_operators)}"


def _accuracy(result: Result) -> Iterator[str]:
    found = result.evidence.accuracy
    if found.reason:
        yield found.reason
    if found.cosine is not None:
        yield f"cosine {found.cosine:.6f}"
    if found.max_error is not None:
        yield f"largest error {number(found.max_error)}"
    if found.top_k is not None:
        yield f"{found.top_k:.0%} of the best classes agree"
    if found.paired is not None:
        yield f"{found.paired:.0%} of the detections agree, in any order"
    if found.reference:
        yield f"against {found.reference}"
    if found.caveat:
        yield found.caveat
    if result.evaluation:
        yield score_sentence(result.evaluation)


def _thermal(result: Result) -> Iterator[str]:
    found = result.evidence.thermal
    yield from found.reasons
    if found.peak_c is not None:
        yield f"peak {found.peak_c:.1f} °C"
    if found.waited_s:
        yield f"waited {number(found.waited_s)} s to cool"
    if discarded := sum(bool(launch.throttled) for launch in result.discarded_launches):
        yield f"launches discarded: {discarded}"
    if found.cores:
        yield f"pinned to cores {found.cores}"
    if found.clocks:
        yield f"clocks locked: {pairs(found.clocks)}"


def _stability(result: Result) -> Iterator[str]:
    found = result.evidence.stability
    if found.half_width is not None:
        limit = "" if found.within is None else f" (limit ±{found.within:.1%})"
        yield f"±{found.half_width:.1%} over {found.launches} launches{limit}"
        yield f"95% interval {number(found.low_ms)} to {number(found.high_ms)} ms"
    elif len(result.launches) == 1:
        yield "one launch gives no interval"
    for name, spread in found.metrics.items():
        yield f"{name} ±{spread:.1%} over {len(result.launches)} launches (limit ±{found.within or 0:.1%})"
    if found.advice:
        yield found.advice


def _load(result: Result) -> Iterator[str]:
    found = result.evidence.load
    yield from found.reasons
    if found.held_up is not None:
        yield f"the worst launch lost {found.held_up:.1%} of its time"
    if found.window_ms and found.others_ms is not None:
        yield f"other processes used {found.others_ms / found.window_ms:.2f} cores"
    if found.window_ms and found.stolen_ms:
        yield f"the hypervisor took {found.stolen_ms / found.window_ms:.2f} cores"
    if result.verdict.load == "busy" and found.corrected_ms:
        yield f"alone it would take about {number(found.corrected_ms)} ms"


def advice(result: Result) -> str | None:
    """What to do about a timing that is in doubt, with the verdict that says so."""
    if result.verdict.load == "busy":
        lost = f"other work took up to {result.evidence.load.held_up:.0%} of a launch's time"
        return f"busy: {lost}; stop that work, or pin the job to free 'cores'"
    return result.evidence.stability.advice and f"noisy: {result.evidence.stability.advice}"

"""Whether a job's launches agree, and what to do if they do not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean

from orchestrator.results.statistics import half_width
from orchestrator.results.types import Launch, Result, StabilityEvidence
from orchestrator.spec.playbook import JobSpec

STABLE_WITHIN = 0.05
_LONG_ENOUGH_MS = 200  # A launch that times less than this is at the mercy of a single interruption.


def judge_stability(result: Result, spec: JobSpec) -> None:
    evidence = result.evidence.stability = interval_of(result.launches)
    if evidence.half_width is None:
        return
    evidence.within = spec.stability.within or STABLE_WITHIN
    result.verdict.stability = "stable" if evidence.half_width <= evidence.within else "noisy"
    if result.verdict.stability == "noisy":
        evidence.advice = advice_on_noise(result, spec, evidence.half_width / evidence.within)


def interval_of(launches: Sequence[Launch]) -> StabilityEvidence:
    """Launches differ more than the inferences within one do, so each launch is one sample."""
    averages = [launch.latency_ms.avg for launch in launches if launch.latency_ms.avg]
    if len(averages) < 2:
        return StabilityEvidence(launches=len(averages))
    mean, margin = fmean(averages), half_width(averages)
    return StabilityEvidence(
        launches=len(averages), low_ms=max(mean - margin, 0), high_ms=mean + margin, half_width=margin / mean
    )


def advice_on_noise(result: Result, spec: JobSpec, times_too_wide: float) -> str:
    if result.verdict.load == "busy":
        return "stop the device's other work"
    if result.verdict.thermal == "throttled":
        return "let the device cool, or lower 'start_below' under 'thermal'"
    if not spec.duration and (average := result.latency_ms.avg) and average * spec.repeats < _LONG_ENOUGH_MS / 2:
        repeats = float(f"{_LONG_ENOUGH_MS / average:.1g}")
        return f"each launch times only {average * spec.repeats:.2g} ms, so raise 'repeats' to about {repeats:.0f}"
    launches = math.ceil(len(result.launches) * times_too_wide**2)
    return f"set 'launches' to about {launches}, or steady the device with 'cores' and 'lock_clocks'"

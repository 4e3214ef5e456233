"""The energy of one inference, above what the device uses at rest."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from orchestrator.results.types import Energy, Result
from orchestrator.runtimes.base import Measurement


def judge_energy(result: Result, measurements: Sequence[Measurement]) -> None:
    """It averages the launches that have a figure from the same sensor as the first."""
    each = zip(result.launches, measurements, strict=True)
    found = [(launch.power, measurement.throughput_per_s) for launch, measurement in each if launch.power]
    if not found:
        result.evidence.energy.reason = result.launches[0].why_no_power
        return
    source = found[0][0].source
    found = [(power, per_s) for power, per_s in found if power.source == source]
    result.energy = Energy(
        # Where inferences overlap, the agent counted only those that it timed.
        mj_per_inference=fmean(1000 * (power.avg_w - power.idle_w) / (per_s or power.per_s) for power, per_s in found),
        avg_w=fmean(power.avg_w for power, _ in found),
        idle_w=fmean(power.idle_w for power, _ in found),
        source=source,
    )
    if result.verdict.load == "busy":
        result.evidence.energy.caveat = "it includes the device's other work"

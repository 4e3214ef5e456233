"""A result's launches as samples for a comparison."""

from __future__ import annotations

from orchestrator.results.types import Launch, Result

WALL_RESOLUTION_MS = 10  # The supervisor's clock ticks this often.


def times_of(result: Result, *, corrected: bool = False) -> list[float]:
    """One for each launch that was timed. A corrected time leaves out what other work cost the launch."""
    if result.status != "ok" and result.latency_ms.avg is None:
        return []
    return [time for launch in result.launches if (time := time_of(launch, result.runtime, corrected=corrected))]


def time_of(launch: Launch, runtime: str, *, corrected: bool = False) -> float | None:
    """A command has no latency, so its whole time is used."""
    time = launch.wall_ms if runtime == "command" else launch.latency_ms.avg
    if time and corrected and launch.load and launch.load.held_up:
        return time * (1 - launch.load.held_up)
    return time


def resolution_of(result: Result) -> float:
    """In milliseconds. Vendors' reports have three decimals."""
    if result.launches[0].samples_ms:
        return 0
    return WALL_RESOLUTION_MS if result.runtime == "command" else 0.001

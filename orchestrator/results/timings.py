"""A result's launches as times to compare and to show."""

from __future__ import annotations

from statistics import fmean

from orchestrator.results.types import Launch, Result

WALL_RESOLUTION_MS = 10  # The supervisor's clock ticks this often.


def times_of(result: Result, *, corrected: bool = False) -> list[float]:
    """One for each launch that was timed. A corrected time leaves out what other work cost the launch."""
    if result.status != "ok" and result.latency_ms.avg is None:
        return []
    return [time for launch in result.launches if (time := time_of(launch, result.runtime, corrected=corrected))]


def wall_ms(result: Result) -> float | None:
    """The average time that a command took, from start to exit. A model's job has none."""
    times = times_of(result) if result.runtime == "command" else []
    return fmean(times) if times else None


def average_ms(result: Result) -> float | None:
    """The time that stands for a result in a table: its latency, or else the time that its command took."""
    return result.latency_ms.avg or wall_ms(result)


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

"""Inferences without a pause for a job's `duration`, in memory that does not grow with their number."""

from __future__ import annotations

import math
import time
from collections import Counter
from typing import Any, Callable

WINDOW = ".orch/window"  # The supervisor reads the sensors whenever this file holds a new number.
FEWEST_WINDOWS = 4
MOST_WINDOWS = 20
MOST_SAMPLES = 150
FIRST_WINDOW_S = 10  # A longer first window would already include the slowdown that it is there to show.
READING_S = 2  # The supervisor looks once a second, and Android's services take a while to answer.
_BINS_PER_E = 1000  # Each bin is 0.1% wide.


class Timings:
    """Exact totals, a histogram for the percentiles, and every so-manyth time as a sample."""

    def __init__(self) -> None:
        self.count = 0
        self.total_ms = 0.0
        self.min_ms = math.inf
        self.max_ms = 0.0
        self.samples_ms: list[float] = []
        self._stride = 1
        self._bins: Counter[int] = Counter()

    def add(self, ms: float) -> None:
        if self.count % self._stride == 0:
            self.samples_ms.append(float(f"{ms:.5g}"))
            if len(self.samples_ms) > MOST_SAMPLES:
                # An odd stride still sees both sides of an engine that alternates between two buffers.
                self.samples_ms = self.samples_ms[::3]
                self._stride *= 3
        self.count += 1
        self.total_ms += ms
        self.min_ms = min(self.min_ms, ms)
        self.max_ms = max(self.max_ms, ms)
        self._bins[round(math.log(max(ms, 1e-6)) * _BINS_PER_E)] += 1

    def percentile(self, percent: int) -> float:
        left = self.count * percent / 100
        for position in sorted(self._bins):
            left -= self._bins[position]
            if left <= 0:
                break
        return min(max(math.exp(position / _BINS_PER_E), self.min_ms), self.max_ms)

    def latency(self) -> dict[str, float]:
        percentiles = {f"p{percent}": self.percentile(percent) for percent in (50, 90, 99)}
        return {"min": self.min_ms, "max": self.max_ms, "avg": self.total_ms / self.count, **percentiles}


def window_ends(duration: float) -> list[float]:
    count = min(max(int(duration / READING_S), FEWEST_WINDOWS), MOST_WINDOWS)
    first = min(duration / count, FIRST_WINDOW_S)
    return [first + (duration - first) * index / (count - 1) for index in range(count)]


def run_for(duration: float, timed_run: Callable[[], float]) -> dict[str, Any]:
    """The report's fields. A window holds whole inferences, so a slow model has fewer windows, but at least two."""
    timings = Timings()
    windows: list[dict[str, float]] = []
    started = time.perf_counter()
    now = 0.0

    def run_until(moment: float) -> None:
        nonlocal now
        while now < moment:
            timings.add(timed_run())
            now = time.perf_counter() - started

    ends = window_ends(duration)
    while now < ends[-1] or len(windows) < 2:
        start, count, total_ms = now, timings.count, timings.total_ms
        end = next((end for end in ends if end > now), now + 1e-6)
        # The reading belongs near the window's end, and a slow model must not carry it into the next one.
        run_until(end - READING_S - (total_ms / count / 1000 if count else 0))
        _ask_for_reading(str(len(windows)))
        run_until(end)
        count = timings.count - count
        average = (timings.total_ms - total_ms) / count
        windows.append({"start_s": round(start, 3), "end_s": round(now, 3), "inferences": count, "avg_ms": average})
    _ask_for_reading("")
    return {"samples_ms": timings.samples_ms, "long": {"latency_ms": timings.latency(), "windows": windows}}


def _ask_for_reading(window: str) -> None:
    with open(WINDOW, "w", encoding="ascii") as file:
        file.write(window + "\n")

"""How a long launch's speed held up, beside its heat and clocks."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.devices.remote.sensors import fallen_limits, heat_signs
from orchestrator.results.types import Launch, Sustained

_READ = {"temperature_c", "cpu_mhz", "gpu_mhz", "npu_mhz"}


def sustained_of(launches: Sequence[Launch], hot_c: float) -> Sustained | None:
    """Of several long launches it takes the one whose slowdown is in the middle, so that the figures fit together."""
    each = [_of_launch(launch, hot_c) for launch in launches if launch.windows]
    return sorted(each, key=lambda one: one.slowdown)[len(each) // 2] if each else None


def _of_launch(launch: Launch, hot_c: float) -> Sustained:
    windows = list(launch.windows)
    for reading in launch.sensors:
        if reading.window is not None and reading.window < len(windows):
            throttled = bool(heat_signs(reading, hot_c) or fallen_limits([launch.sensors[0], reading]))
            is_known = throttled or reading.temperature_c is not None or reading.thermal_status is not None
            update = {**reading.model_dump(include=_READ), "throttled": throttled if is_known else None}
            windows[reading.window] = windows[reading.window].model_copy(update=update)
    first, last = windows[0].avg_ms, windows[-1].avg_ms
    return Sustained(first_ms=first, last_ms=last, slowdown=last / first - 1, windows=windows)

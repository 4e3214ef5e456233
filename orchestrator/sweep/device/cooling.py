"""Holding a launch back while its device is hot or its battery is low."""

from __future__ import annotations

import time
from collections.abc import Callable

from orchestrator.devices.remote.device_state import DeviceState
from orchestrator.devices.remote.job_folder import JobFolder
from orchestrator.devices.remote.sensors import heat_signs
from orchestrator.devices.remote.zones import Zones
from orchestrator.errors import JobError
from orchestrator.results.types import Reading
from orchestrator.spec.limits import ThermalSpec

POLL_S = 2


class Cooling:
    """One for each device."""

    def __init__(self, state: DeviceState, zones: Zones) -> None:
        self._state = state
        self.zones = zones
        self._floor_c: float | None = None  # This is as cool as the device got in a wait that was in vain.
        self._futile_wait_s = 0.0

    def wait(self, folder: JobFolder, spec: ThermalSpec, pause: Callable[[float, str], None]) -> float:
        """Returns the seconds waited. It starts from the last reading, so a cool device costs no round trip."""

        def look_again(seconds: float) -> None:
            pause(seconds, "checking whether a hot zone is stuck")

        def settled() -> Reading:
            limit_c = min(spec.start_limit, spec.hot)
            return self.zones.settle(self._state.reading, self._state.read_at, limit_c, folder.read_sensors, look_again)

        reading = settled()
        started = time.monotonic()
        waited = 0.0
        while (obstacle := self._obstacle(reading, spec)) and waited < spec.wait:
            pause(min(POLL_S, spec.wait - waited), f"waiting: {obstacle}")
            folder.read_sensors()
            reading = settled()
            waited = time.monotonic() - started
        if _is_low(reading, spec):
            problem = f"the battery is at {reading.battery_percent}%, below {spec.min_battery}%"
            raise JobError("low-battery", problem, "Charge the device, or lower 'min_battery' under 'thermal'.")
        if obstacle:  # It may idle above the limit, and waiting that long before every launch would help nobody.
            self._floor_c = reading.temperature_c or 0
            self._futile_wait_s = spec.wait
        elif not heat_signs(reading, spec.start_limit):
            self._floor_c = None
        return waited

    def _obstacle(self, reading: Reading, spec: ThermalSpec) -> str | None:
        if _is_low(reading, spec):
            return f"the battery is charging, at {reading.battery_percent}%" if reading.charging else None
        at_floor = self._floor_c is not None and (reading.temperature_c or 0) <= self._floor_c + 2
        if at_floor and spec.wait <= self._futile_wait_s:
            return None
        return next(iter(heat_signs(reading, spec.start_limit)), None)


def _is_low(reading: Reading, spec: ThermalSpec) -> bool:
    return reading.battery_percent is not None and reading.battery_percent < spec.min_battery

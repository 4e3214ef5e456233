"""The device's power during the timed inferences, and at rest after them."""

from __future__ import annotations

import os
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Iterator

from device_agents.engines import OUT
from device_agents.power_sensors import NoPower, Sensor, find_sensor

EVERY_S = 0.2
FEWEST_UPDATES = 5
PROMPT_S = 1.0  # A sensor that follows the load within this time need not prove itself by its noise.
SETTLE_S = 1.0
IDLE_S = 1.0
_LEAST_WORKING_W = 0.05  # Nothing runs a model on less, so a battery that says so counts in mA.
_LONGER = "set a longer 'duration'"


class Trace:
    """The running average of a sensor's readings over one stretch of time."""

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor
        self.watts = sensor.watts()
        self.started = self._counts_from = self._read_at = time.perf_counter()
        self._joules = 0.0
        self.updates = 0
        self.updated_s = 0.0

    def read(self) -> None:
        watts, now = self._sensor.watts(), time.perf_counter()
        self._joules += (watts if self._sensor.is_counter else self.watts) * (now - self._read_at)
        if watts != self.watts:
            if not self.updates and not self._sensor.is_counter:  # Its first value may be from before the stretch.
                self._joules, self._counts_from = 0, now
            self.updates += 1
            self.updated_s = now - self.started
        self.watts, self._read_at = watts, now

    @property
    def seconds(self) -> float:
        return self._read_at - self.started

    @property
    def average_w(self) -> float:
        counted_s = self._read_at - self._counts_from
        return self._joules / counted_s if counted_s else self.watts


class Meter:
    """Nothing that goes wrong with a sensor fails the job. It becomes the report's `reason`."""

    def __init__(self) -> None:
        self._sensor: Sensor | None = None
        self._reason: str | None = None
        with self._noting_obstacles():
            self._sensor = find_sensor()

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """A thread reads the sensor, because between two inferences it would see only the pause."""
        if self._sensor:
            with self._noting_obstacles():
                self._work = Trace(self._sensor)
        if self._reason or not self._sensor:
            yield
            return
        done = threading.Event()
        reader = threading.Thread(target=self._follow, args=[done], daemon=True)
        reader.start()
        try:
            yield
        finally:
            done.set()
            reader.join()

    def report(self, inferences: int, seconds_left: float) -> dict[str, Any] | None:
        """Call it once the engine is closed. It rests the device only if that can give a figure."""
        if self._sensor and not self._reason:
            with self._noting_obstacles():
                return self._figures(self._sensor, inferences, seconds_left)
        return {"reason": self._reason} if self._reason else None

    def _follow(self, done: threading.Event) -> None:
        with self._noting_obstacles():
            while not done.wait(EVERY_S):
                self._work.read()
            self._work.read()

    def _figures(self, sensor: Sensor, inferences: int, seconds_left: float) -> dict[str, Any]:
        work = self._work
        if work.seconds < sensor.shortest_s:
            needs = f"{sensor.source}, which needs {sensor.shortest_s:g} s"
            raise NoPower(f"{work.seconds:.2g} s of inference is too short for {needs}; {_LONGER}")
        idle_w = self._idle_w(sensor, seconds_left)
        if work.average_w <= idle_w:
            raise NoPower(f"{sensor.source} showed no more power during the inferences than at rest")
        in_ma = sensor.source.startswith("battery") and work.average_w < _LEAST_WORKING_W
        scale = 1000 if in_ma else 1
        return {
            "source": sensor.source + (" (read as mA)" if in_ma else ""),
            "avg_w": work.average_w * scale,
            "idle_w": idle_w * scale,
            "per_s": inferences / work.seconds,
        }

    def _idle_w(self, sensor: Sensor, seconds_left: float) -> float:
        work = self._work
        is_proven = sensor.is_counter or work.updates >= FEWEST_UPDATES
        too_slow = f"{work.seconds:.0f} s of inference is too short for {sensor.source}, which hardly changed in it"
        if not is_proven and work.updated_s > PROMPT_S:
            raise NoPower(f"{too_slow}; {_LONGER}")
        # One update may still cover some of the work, and the next is the first that cannot.
        update_s = work.seconds / work.updates if is_proven and not sensor.is_counter else 0
        settle_s, idle_s = max(SETTLE_S, 2 * update_s), max(IDLE_S, update_s)
        if settle_s + idle_s + 2 > seconds_left:
            raise NoPower(f"the job's 'timeout' leaves no room for {settle_s + idle_s:.0f} s at rest")
        _read_heat()
        time.sleep(settle_s)
        idle = Trace(sensor)
        if not is_proven and idle.watts == work.watts:
            raise NoPower(f"{too_slow}; {_LONGER}")
        while idle.seconds < idle_s:
            time.sleep(EVERY_S)
            idle.read()
        return idle.average_w

    @contextmanager
    def _noting_obstacles(self) -> Iterator[None]:
        try:
            yield
        except NoPower as obstacle:
            self._reason = str(obstacle)


def _read_heat() -> None:
    """The supervisor's last reading comes after the rest, when the signs of throttling may have gone."""
    import subprocess

    with suppress(OSError), open(os.path.join(OUT, "sensors.log"), "ab") as log:
        subprocess.run(["sh", ".orch/sensors.sh", "full"], stdout=log, check=False)

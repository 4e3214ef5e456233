"""Telling a device's temperatures from the thresholds and constants that its kernel lists among them."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from statistics import median

from orchestrator.devices.remote.sensors import read_sensors
from orchestrator.devices.shell import script
from orchestrator.results.types import Reading
from orchestrator.spec.limits import ThermalSpec
from orchestrator.transports.base import Transport

FAR_ABOVE_C = 15
CLOSE_C = 8  # Heat spreads across a chip, whereas a kernel's thresholds are 10 °C or more apart.
STILL_S = 4  # A real sensor that is so much hotter than the rest of an idle device moves well within this time.
_LOOK_EVERY_S = 0.5
_FEWEST_WITNESSES = 2  # A single cool zone may itself be the one that is stuck.
_IGNORED = "it matches 'ignore_zones'"
# These sit away from the chip, so a chip that is really hot is far above them too.
_OFF_THE_CHIP = re.compile("batt|bms|skin|ambient", re.IGNORECASE)


@dataclass
class _History:
    degrees: float
    first_at: float
    last_at: float
    has_moved: bool = False
    stood_apart: bool = False  # This is remembered, since the other zones come closer as the device warms up.

    @property
    def is_suspect(self) -> bool:
        return self.stood_apart and not self.has_moved

    @property
    def is_stuck(self) -> bool:
        return self.is_suspect and self.last_at - self.first_at >= STILL_S


class Zones:
    """One for each device. A zone that has once been seen to move always counts."""

    def __init__(self, ignore: Sequence[str]) -> None:
        self._ignore = ignore
        self._seen: dict[str, _History] = {}
        self._ignored: set[str] = set()

    @property
    def left_out(self) -> dict[str, str]:
        """Each zone that does not count, and why."""
        stuck = {
            name: f"it stays at {zone.degrees:g} °C, far above the other zones"
            for name, zone in self._seen.items()
            if zone.is_stuck
        }
        return stuck | dict.fromkeys(sorted(self._ignored), _IGNORED)

    def sift(self, readings: Sequence[Reading], last_at: float) -> list[Reading]:
        """The same readings, each with the hottest zone that counts. The last was taken at `last_at` on the host."""
        for reading in readings:
            self._note(reading, last_at - (readings[-1].at_s - reading.at_s))
        left_out = self.left_out
        return [_without(reading, left_out) for reading in readings]

    def settle(
        self, reading: Reading, at: float, limit_c: float, read: Callable[[], Reading], pause: Callable[[float], object]
    ) -> Reading:
        """Sifts a reading. While a zone at `limit_c` or more may be stuck, it reads again until that is known."""
        while True:
            (sifted,) = self.sift([reading], at)
            zones = [self._seen[name] for name in reading.zones if name in self._seen]
            if not any(zone.is_suspect and not zone.is_stuck and zone.degrees >= limit_c for zone in zones):
                return sifted
            pause(_LOOK_EVERY_S)
            reading = read()
            at = time.monotonic()

    def _note(self, reading: Reading, at: float) -> None:
        zones = {}
        for name, degrees in reading.zones.items():
            if any(fnmatchcase(name.partition("#")[0], pattern) for pattern in self._ignore):
                self._ignored.add(name)
                continue
            zones[name] = degrees
            zone = self._seen.setdefault(name, _History(degrees, at, at))
            zone.has_moved |= degrees != zone.degrees
            zone.last_at = max(zone.last_at, at)
        for name in _far_above_the_rest(zones):
            self._seen[name].stood_apart = True


def settled_reading(transport: Transport, said: str, zones: Zones) -> Reading:
    """For a device with no job on it: the reading in what `sensors.sh` has `said`, as a sweep would count it."""

    def last_in(text: str) -> Reading:
        return (read_sensors(text) or [Reading()])[-1]

    def read() -> Reading:
        done = transport.run("sh -s full", stdin=[script("sensors.sh")], timeout=30)
        return last_in(done.stdout.decode(errors="replace"))

    return zones.settle(last_in(said), time.monotonic(), ThermalSpec().start_limit, read, time.sleep)


def heat_doubts(reading: Reading, left_out: Mapping[str, str], hot_c: float) -> list[str]:
    """A sensor may rest at the chip's limit, so it takes several cool zones to rule out that a stuck one is right."""
    witnesses = [name for name in reading.zones if name not in left_out and not _OFF_THE_CHIP.search(name)]
    if len(witnesses) >= _FEWEST_WITNESSES:
        return []
    return [
        f"{name} may really be at {degrees:g} °C, since too few other zones say otherwise"
        for name, degrees in reading.zones.items()
        if degrees >= hot_c and name in left_out and left_out[name] != _IGNORED
    ]


def _far_above_the_rest(zones: dict[str, float]) -> list[str]:
    """A kernel repeats a threshold for each cluster, so equal values count once. The highest is set aside first."""
    on_the_chip = {degrees for name, degrees in zones.items() if not _OFF_THE_CHIP.search(name)}
    apart = set()
    for level in sorted(set(zones.values()), reverse=True):
        cooler = [degrees for degrees in on_the_chip if degrees < level]
        if not cooler or level - max(cooler) <= CLOSE_C or level - median(cooler) < FAR_ABOVE_C:
            break
        apart.add(level)
    return [name for name, degrees in zones.items() if degrees in apart]


def _without(reading: Reading, left_out: dict[str, str]) -> Reading:
    counted = [(degrees, name) for name, degrees in reading.zones.items() if name not in left_out]
    degrees, name = max(counted, default=(None, None))
    return reading.model_copy(update={"temperature_c": degrees, "zone": name})

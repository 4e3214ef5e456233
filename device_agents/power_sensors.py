"""Finding the sensor that best shows the device's power. The units are those of the kernel's sysfs ABI."""

from __future__ import annotations

import glob
import os
import re
import time
from functools import partial
from typing import Callable, NamedTuple

CLASSES = "/sys/class"
RAILS_VARIABLE = "ORCH_POWER_RAILS"
ON_A_CHARGER = "the device is on a charger, so its battery does not show what it uses"
_WHOLE_BOARD = re.compile(r"(VDD|POM_5V)_IN|(total|system|board|input)( power)?", re.IGNORECASE)


class NoPower(Exception):
    """Says why there is no figure."""


class Sensor(NamedTuple):
    source: str
    # A counter gives the average since it was last called. Any other sensor gives what it last measured.
    watts: Callable[[], float]
    is_counter: bool = False
    shortest_s: float = 2


def find_sensor() -> Sensor | None:
    """The one that sees most of the device. Raises `NoPower` if there are some, and none can be used."""
    rails = _rails()
    if os.environ.get(RAILS_VARIABLE):
        return _named_rails(rails, os.environ[RAILS_VARIABLE])
    obstacles = []
    for find in (_battery, partial(_input_rail, rails), _powercap, partial(_only_rail, rails)):
        try:
            sensor = find()
            if sensor:
                sensor.watts()
                return sensor
        except NoPower as obstacle:
            obstacles.append(str(obstacle))
    if obstacles:
        raise NoPower("; ".join(obstacles))
    return None


def _text(*path: str) -> str:
    try:
        with open(os.path.join(*path), encoding="ascii", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def _number(path: str) -> int:
    try:
        with open(path, "rb") as file:
            return int(file.read())
    except PermissionError as error:
        raise NoPower(f"this user may not read {path}") from error
    except (OSError, ValueError) as error:
        raise NoPower(f"{path} gave no number") from error


def _folders(pattern: str) -> list[str]:
    return sorted(glob.glob(f"{glob.escape(CLASSES)}/{pattern}"))


def _counter(path: str, wraps_at: int = 0) -> Callable[[], float]:
    """The file counts microjoules."""
    last: tuple[int, float] | None = None

    def watts() -> float:
        nonlocal last
        count, now = _number(path), time.perf_counter()
        before, last = last, (count, now)
        if before is None:
            return 0
        if count < before[0] and not wraps_at:
            raise NoPower(f"{path} went backwards")
        return (count - before[0] + (wraps_at if count < before[0] else 0)) / 1e6 / (now - before[1])

    return watts


def _sum_of(source: str, parts: list[Sensor]) -> Sensor:
    is_counter = all(part.is_counter for part in parts)
    shortest_s = max(part.shortest_s for part in parts)
    return Sensor(source, lambda: sum(part.watts() for part in parts), is_counter, shortest_s)


def _battery() -> Sensor | None:
    supplies = {folder: _text(folder, "type") for folder in _folders("power_supply/*")}
    own = [folder for folder in supplies if _text(folder, "scope") != "Device" and _text(folder, "present") != "0"]
    batteries = [folder for folder in own if supplies[folder] == "Battery"]
    if not batteries:
        return None
    chargers = [folder for folder in supplies if supplies[folder].startswith(("Mains", "USB", "Wireless"))]
    # A phone lists its one battery under several names, and a laptop drains one of its batteries at a time.
    battery = min(batteries, key=lambda one: (_text(one, "status") != "Discharging", not one.endswith("/battery")))
    has_current = os.path.exists(f"{battery}/current_now")

    def watts() -> float:
        # A battery also discharges beside a weak charger, which then hides part of the load.
        status = _text(battery, "status")
        if status in ("Charging", "Full", "Not charging") or any(_text(one, "online") > "0" for one in chargers):
            raise NoPower(ON_A_CHARGER)
        if status != "Discharging":
            raise NoPower("the battery does not say that it is discharging")
        # The ABI makes a discharge negative, and many drivers do not.
        if not has_current:
            return abs(_number(f"{battery}/power_now")) / 1e6
        microvolts = _number(f"{battery}/voltage_now")
        volts = microvolts / (1e6 if microvolts >= 100_000 else 1e3)  # No battery works at 0.1 V, so those are mV.
        return abs(_number(f"{battery}/current_now")) / 1e6 * volts

    return Sensor(f"battery:{os.path.basename(battery)}", watts, shortest_s=5)


def _powercap() -> Sensor | None:
    """A zone includes its children, `psys` includes the packages, and one package may be listed by two drivers."""
    zones: dict[str, Sensor] = {}
    for folder in sorted(_folders("powercap/*:*"), key=len):
        if os.path.basename(folder).count(":") == 1 and os.path.exists(f"{folder}/energy_uj"):
            name = _text(folder, "name") or os.path.basename(folder)
            wraps_at = _text(folder, "max_energy_range_uj")
            watts = _counter(f"{folder}/energy_uj", int(wraps_at) if wraps_at.isdecimal() else 0)
            zones.setdefault(name, Sensor(name, watts, is_counter=True))
    names = ["psys"] if "psys" in zones else list(zones)
    return _sum_of(f"powercap:{'+'.join(names)}", [zones[name] for name in names]) if names else None


def _rails() -> dict[str, Sensor]:
    """By label. The kernel repeats each power supply as a hwmon chip, which knows nothing of chargers."""
    supplies = {os.path.basename(folder).replace("-", "_") for folder in _folders("power_supply/*")}
    rails: dict[str, Sensor] = {}
    for chip in _folders("hwmon/*"):
        name = _text(chip, "name")
        for channel, label, sensor in _channels(chip, name) if name not in supplies else ():
            label = label or f"{name}/{channel}"
            label = f"{os.path.basename(chip)}/{channel}" if label in rails else label
            interval_ms = _text(chip, "update_interval")
            shortest_s = max(sensor.shortest_s, 10 * int(interval_ms) / 1000 if interval_ms.isdecimal() else 0)
            rails[label] = sensor._replace(source=f"hwmon:{label}", shortest_s=shortest_s)
    return rails


def _channels(chip: str, name: str) -> list[tuple[str, str, Sensor]]:
    """Those of the best kind that the chip has, since its other kinds describe the same rails."""

    def microwatts(path: str) -> float:
        return abs(_number(path)) / 1e6

    def millivolts_by_milliamperes(path: str) -> float:
        return abs(_number(re.sub(r"curr(\d+_input)$", r"in\1", path)) * _number(path)) / 1e6

    kinds: dict[str, Callable[[str], Sensor]] = {
        "energy[0-9]*_input": lambda path: Sensor("", _counter(path), is_counter=True),
        "power[0-9]*_input": lambda path: Sensor("", partial(microwatts, path)),
        "power[0-9]*_average": lambda path: Sensor("", partial(microwatts, path)),
    }
    if name == "ina3221":  # It has no power files. Its seventh current is the sum of the others.
        kinds["curr[123]_input"] = lambda path: Sensor("", partial(millivolts_by_milliamperes, path))
    for pattern, make in kinds.items():
        found = []
        for path in sorted(glob.glob(f"{glob.escape(chip)}/{pattern}")):
            channel = os.path.basename(path).partition("_")[0]
            found.append((channel, _text(chip, channel.replace("curr", "in") + "_label"), make(path)))
        if found:
            return found
    return []


def _input_rail(rails: dict[str, Sensor]) -> Sensor | None:
    return next((rail for label, rail in rails.items() if _WHOLE_BOARD.fullmatch(label)), None)


def _only_rail(rails: dict[str, Sensor]) -> Sensor | None:
    """One rail may feed another, so only the user can say which of several add up."""
    if len(rails) > 1:
        raise NoPower(f"hwmon has several rails ({_listed(rails)}); name those to add up in {RAILS_VARIABLE}")
    return next(iter(rails.values()), None)


def _named_rails(rails: dict[str, Sensor], text: str) -> Sensor:
    labels = list(dict.fromkeys(label.strip() for label in text.strip(", ").split(",")))
    for label in labels:
        if label not in rails:
            raise NoPower(f"{RAILS_VARIABLE} names '{label}', and hwmon has {_listed(rails) or 'no rails'}")
    return _sum_of(f"hwmon:{'+'.join(labels)}", [rails[label] for label in labels])


def _listed(rails: dict[str, Sensor]) -> str:
    return ", ".join(list(rails)[:16]) + (" and more" if len(rails) > 16 else "")

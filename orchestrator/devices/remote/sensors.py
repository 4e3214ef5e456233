"""What `sensors.sh` prints, as readings, and the signs of throttling in them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from orchestrator.results.types import Reading

# Qualcomm kernels publish currents, voltages and the state of charge as thermal zones.
_NOT_A_TEMPERATURE = re.compile(r"^soc$|ibat|vbat|bcl|vph|lvl|socd|_limit|^step", re.IGNORECASE)
_HOLDS_A_CLOCK = re.compile("cpufreq|devfreq|^Processor$|^gpu|^npu")
_GPU, _NPU = re.compile("gpu|mali|kgsl-3d"), re.compile("npu")
_BUS = re.compile("bw$|-lat(floor)?$")  # Qualcomm names these after the unit that they serve, as in "gpubw".
# Android's own sensors, for phones that close sysfs to the shell. Types 0 to 3 and 9 are CPU, GPU, battery, skin, NPU.
_ANDROID_SENSOR = re.compile(r"Temperature\{mValue=([\d.]+), mType=[01239], mName=([^,]+)")
_PLAUSIBLE_C = (10, 125)
_MILLIDEGREES_FROM = 1500


def read_sensors(text: str) -> list[Reading]:
    blocks = re.split(r"^reading\|", text, flags=re.MULTILINE)[1:]
    readings = list(map(_reading, blocks))
    started = readings[0].at_s if readings else 0
    return [reading.model_copy(update={"at_s": round(reading.at_s - started, 2)}) for reading in readings]


def celsius(raw: float) -> float | None:
    """Zones count in degrees, or tenths or thousandths of one."""
    if raw >= _MILLIDEGREES_FROM:  # Thousandths get no lower limit, since a board outdoors can really be cold.
        return raw / 1000 if raw / 1000 < _PLAUSIBLE_C[1] else None
    return next((raw / unit for unit in (1, 10) if _PLAUSIBLE_C[0] <= raw / unit < _PLAUSIBLE_C[1]), None)


def _reading(block: str) -> Reading:
    rows = [line.split("|") for line in block.splitlines()]
    reading = Reading(at_s=_number(block.partition("\n")[0].partition(" ")[0]) or 0)
    zones = list(_zones(rows)) or list(_android_zones(block))
    if zones:
        reading.temperature_c, reading.zone = max(zones)
    namesakes = Counter[str]()
    for degrees, name in zones:
        namesakes[name] += 1
        reading.zones[name if namesakes[name] == 1 else f"{name}#{namesakes[name]}"] = degrees
    for row in rows:
        match row:
            case ["cooling", kind, state] if _HOLDS_A_CLOCK.search(kind) and _number(state):
                reading.cooling.append(kind)
            case ["cpu", policy, current, limit]:
                for clocks, kilohertz in ((reading.cpu_mhz, current), (reading.cpu_limit_mhz, limit)):
                    if value := _number(kilohertz):
                        clocks[policy] = value / 1e3
            case ["devfreq", name, hertz] if (value := _number(hertz)) and not _BUS.search(name):
                reading.gpu_mhz = value / 1e6 if _GPU.search(name) else reading.gpu_mhz
                reading.npu_mhz = value / 1e6 if _NPU.search(name) else reading.npu_mhz
            case ["window", number] if re.fullmatch("[0-9]{1,3}", number):
                reading.window = int(number)
            case ["supply", "Battery", _, _, _, "0"]:  # A board reports 0% for a battery that is not present.
                pass
            case ["supply", "Battery", capacity, status, scope, *_] if scope != "Device" and capacity.isdecimal():
                reading.battery_percent = int(capacity[:3])
                reading.charging = status in ("Charging", "Full")
    _add_android(reading, dict(re.findall(r"^ *(Thermal Status|level|status|present): (\w{1,9})", block, re.MULTILINE)))
    return reading


def _zones(rows: list[list[str]]) -> Iterator[tuple[float, str]]:
    for row in rows:
        match row:
            case ["zone", kind, raw] if not _NOT_A_TEMPERATURE.search(kind):
                if degrees := celsius(_number(raw) or 0):
                    yield degrees, kind


def _android_zones(block: str) -> Iterator[tuple[float, str]]:
    """The service lists cached temperatures, which may be hours old, before the current ones."""
    for raw, name in _ANDROID_SENSOR.findall(block.partition("Current temperatures")[2]):
        if _PLAUSIBLE_C[0] <= (degrees := _number(raw) or 0) < _PLAUSIBLE_C[1]:
            yield degrees, name


def _add_android(reading: Reading, fields: dict[str, str]) -> None:
    if fields.get("Thermal Status", "").isdecimal():
        reading.thermal_status = int(fields["Thermal Status"])
    if fields.get("present") == "false":  # A TV box or a board has no battery, whatever level it reports.
        reading.battery_percent = reading.charging = None
    elif fields.get("level", "").isdecimal():
        reading.battery_percent = int(fields["level"])
        reading.charging = fields.get("status") in ("2", "5")


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"\d{1,15}(\.\d{1,15})?", text, re.ASCII) else None


def heat_signs(reading: Reading, limit_c: float) -> list[str]:
    signs = [f"{kind} is holding a clock down" for kind in reading.cooling]
    if reading.temperature_c is not None and reading.temperature_c >= limit_c:
        signs.append(f"{reading.zone} is at {reading.temperature_c:g} °C")
    if reading.thermal_status:
        signs.append(f"Android's thermal status is {reading.thermal_status}")
    return signs


def throttling_signs(readings: Sequence[Reading], hot_c: float) -> list[str]:
    """Those of the worst reading of a launch. A low clock alone proves nothing: governors lower it when idle."""
    worst = max(readings, key=lambda one: (len(heat_signs(one, hot_c)), one.temperature_c or 0), default=None)
    return [*heat_signs(worst, hot_c), *fallen_limits(readings)] if worst else []


def fallen_limits(readings: Sequence[Reading]) -> list[str]:
    signs = []
    for policy, allowed in readings[0].cpu_limit_mhz.items() if readings else ():
        lowest = min(one.cpu_limit_mhz.get(policy, allowed) for one in readings)
        if lowest < allowed:
            signs.append(f"the limit of {policy} fell from {allowed:g} to {lowest:g} MHz")
    return signs

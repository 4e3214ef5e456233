"""Zones that are no temperature, and other sensors that mislead."""

import itertools
import threading

import pytest

from orchestrator.devices.remote.sensors import read_sensors
from orchestrator.devices.remote.zones import Zones
from tests.sweep.verdicts.test_heat import put


def add_zones(device, zones):
    for number, (name, degrees) in enumerate(zones.items(), 1):
        folder = f"class/thermal/thermal_zone{number}"
        put(device, {f"{folder}/type": name, f"{folder}/temp": degrees * 1000})


def hottest_after(*moments):
    """Each moment lists "name=degrees", and comes 5 s after the one before."""
    lines = (
        f"reading|{5 * index}\n" + "".join(f"zone|{zone.replace('=', '|')}000\n" for zone in moment.split())
        for index, moment in enumerate(moments)
    )
    return Zones([]).sift(read_sensors("".join(lines)), 1000)[-1].temperature_c


@pytest.mark.parametrize(
    ("moments", "degrees"),
    [
        (["trip=105 trip=105 other=95 lmh=75 lmh=75 cpu=41"] * 2, 41),
        (["pmic=50 cpu=30 gpu=31"] * 2, 31),
        (["lmh=75 cpu=40", "lmh=75 cpu=68"], 68),
        (["acpi=100 acpi=40", "acpi=100 acpi=41"], 41),
        (["cpu=95 gpu=40"], 95),
        (["cpu=95"] * 2, 95),
        (["cpu=90 gpu=88 npu=85 board=35"] * 2, 90),
        (["cpu=90 battery=35"] * 2, 90),
        (["cpu=95 gpu=40", "cpu=95 gpu=40", "cpu=96 gpu=40", "cpu=95 gpu=40"], 95),
        (["cpu0=96 cpu1=96 gpu=90 pa=38 xo=39 wifi=40 board=41"] * 2, 96),
        (["skin-trip=95 cpu=40 gpu=41"] * 2, 41),
    ],
    ids=[
        "several thresholds",
        "a cool constant",
        "the rest warm up",
        "namesakes",
        "too soon to tell",
        "one zone",
        "all hot",
        "only a battery to compare with",
        "it moved once",
        "a hot chip on a cool board",
        "named as if off the chip",
    ],
)
def test_only_a_zone_that_stays_far_above_the_rest_is_left_out(moments, degrees):
    assert hottest_after(*moments) == degrees


@pytest.mark.parametrize("wait", [120, 0])
def test_a_stuck_zone_costs_seconds_once_and_is_named_in_the_evidence(project, android, wait):
    add_zones(android, {"anything": 95, "lmh-dcvs-00": 75, "gpu": 40})
    first, second = project.run({name: {"command": "true", "thermal": {"wait": wait}} for name in "ab"}, android)
    assert 4 <= first.launches[0].started_s + 1 < 20
    assert second.launches[0].started_s < 2
    for result in (first, second):
        evidence = result.evidence.thermal
        assert (result.verdict.thermal, evidence.peak_c, evidence.waited_s) == ("cool", 41, 0)
        assert evidence.left_out.keys() == {"anything", "lmh-dcvs-00"}
        assert "anything was left out: it stays at 95 °C, far above the other zones" in evidence.reasons


def test_one_cool_zone_is_too_little_to_call_a_device_cool(project, dropbear):
    add_zones(dropbear, {"x86_pkg_temp": 100})
    result = project.ok({"command": "true"}, dropbear)
    doubt = "x86_pkg_temp may really be at 100 °C"
    assert (result.verdict.thermal, result.evidence.thermal.waited_s) == ("unknown", 0)
    assert doubt in result.evidence.thermal.reasons[0]
    assert doubt in project.orch("doctor").stdout


def test_a_lone_hot_zone_that_moves_is_waited_for_and_throttles(project, dropbear):
    add_zones(dropbear, {"npu": 95})
    done = threading.Event()

    def waver():
        for degrees in itertools.cycle([96, 94, 95]):
            if done.wait(1):
                return
            add_zones(dropbear, {"npu": degrees})

    threading.Thread(target=waver, daemon=True).start()
    try:
        result = project.ok({"command": "sleep 5", "thermal": {"wait": 1}}, dropbear)
    finally:
        done.set()
    evidence = result.evidence.thermal
    assert (result.verdict.thermal, evidence.waited_s >= 1, evidence.left_out) == ("throttled", True, {})


def test_ignore_zones_leaves_a_zone_out_at_once_even_if_it_moves(project, dropbear):
    add_zones(dropbear, {"pmic-die": 100})
    job = {"command": "echo 99000 >/sys/class/thermal/thermal_zone1/temp"}
    result = project.ok(job, {"board": {**dropbear.entry, "ignore_zones": ["pmic*"]}})
    assert (result.verdict.thermal, result.evidence.thermal.peak_c) == ("cool", 41)
    assert result.evidence.thermal.left_out == {"pmic-die": "it matches 'ignore_zones'"}


def test_doctor_counts_the_same_zones_as_a_sweep(project, android):
    add_zones(android, {"trip": 95, "pmic": 45, "gpu": 40})
    project.describe({}, {"phone": {**android.entry, "ignore_zones": "pmic"}})
    assert "41 °C" in project.orch("doctor").stdout


def test_an_absent_battery_is_not_a_flat_one(project, any_device):
    battery = {"type": "Battery", "capacity": 0, "status": "Unknown", "present": 0}
    put(any_device, {f"class/power_supply/battery/{name}": value for name, value in battery.items()})
    assert project.ok({"command": "true"}, any_device).launches[0].sensors[0].battery_percent is None
    put(any_device, {"class/power_supply/battery/present": 1})
    assert project.result({"command": "true"}, any_device).error.code == "low-battery"


def test_a_phone_with_no_thermal_service_still_has_its_battery_read(project, start_device):
    dumpsys = b"#!/system/bin/sh\n[ $1 = battery ] && printf '  status: 3\\n  present: true\\n  level: 9\\n'"
    phone = start_device("android", files={"/system/bin/dumpsys": dumpsys})
    assert project.result({"command": "true"}, phone).error.code == "low-battery"


def test_a_bus_is_not_the_clock_of_the_unit_that_it_serves():
    units = {"5000.qcom,kgsl-3d0": 585_000_000, "soc:qcom,gpubw": 7980, "soc:qcom,npu-llcc-bw": 2288}
    (reading,) = read_sensors("reading|1\n" + "".join(f"devfreq|{name}|{hertz}\n" for name, hertz in units.items()))
    assert (reading.gpu_mhz, reading.npu_mhz) == (585, None)

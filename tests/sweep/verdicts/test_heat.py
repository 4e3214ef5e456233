"""Heat, battery, cores and clocks, on lab devices whose /sys the tests write."""

import pytest

from orchestrator.devices.remote.sensors import read_sensors, throttling_signs
from tests.support import eventually, stdout_of

pytestmark = pytest.mark.slow

ZONE = "class/thermal/thermal_zone0/temp"
GOVERNORS = {
    "devices/system/cpu/cpufreq/policy0/scaling_governor": "schedutil",
    "class/devfreq/fdab0000.npu/governor": "rknpu_ondemand",
}


def put(device, files):
    for name, value in files.items():
        (device.sys / name).parent.mkdir(parents=True, exist_ok=True)
        (device.sys / name).write_text(f"{value}\n")


def governors(device):
    return {name: (device.sys / name).read_text().strip() for name in GOVERNORS}


def test_a_cool_device_is_read_around_each_launch(project, any_device):
    cpu = "devices/system/cpu/cpufreq/policy4"
    put(any_device, {ZONE: 43500, f"{cpu}/scaling_cur_freq": 1800000, "class/devfreq/fb000000.gpu/cur_freq": 3 * 10**8})
    result = project.ok({"command": "true"}, any_device)
    assert (result.verdict.thermal, result.evidence.thermal.peak_c, result.evidence.thermal.waited_s) == (
        "cool",
        43.5,
        0,
    )
    assert [(one.cpu_mhz, one.gpu_mhz) for one in result.launches[0].sensors] == [({"policy4": 1800}, 300)] * 2


def test_a_hot_device_is_waited_for_until_it_cools(project, android):
    put(android, {ZONE: 90000})
    project.describe({"job": {"command": f"cat /sys/{ZONE}"}}, android)
    with project.start("run") as process:
        assert any("waiting: cpu-thermal is at 90" in line for line in process.stderr)
        put(android, {ZONE: 50000})
        assert " cool" in process.communicate()[0]


def test_a_device_that_stays_hot_is_waited_for_once_repeated_and_labelled(project, dropbear):
    put(dropbear, {ZONE: 90000})
    result = project.ok({"command": "true", "launches": 2, "thermal": {"wait": 1, "retries": 1}}, dropbear)
    assert (result.verdict.thermal, result.evidence.thermal.waited_s >= 1) == ("throttled", True)
    assert [[one.number for one in group] for group in (result.discarded_launches, result.launches)] == [[1], [2, 3]]
    assert "launch 2: cpu-thermal is at 90 °C" in result.evidence.thermal.reasons


def test_a_launch_that_was_throttled_only_in_the_middle_is_repeated(project, openssh):
    command = f"[ $ORCH_LAUNCH = 2 ] || {{ echo 95000 >/sys/{ZONE}; sleep 6; echo 41000 >/sys/{ZONE}; }}"
    result = project.ok({"command": command, "thermal": {"retries": 3}}, openssh)
    assert [reading.temperature_c for reading in result.discarded_launches[0].sensors] == [41, 95, 41]
    assert (result.verdict.thermal, len(result.launches)) == ("cool", 1)


def test_androids_services_stand_in_for_a_closed_sysfs(project, start_device):
    dumpsys = b"""#!/system/bin/sh
    [ $1 = battery ] && exec printf '  status: 3\\n  present: true\\n  level: 9\\n'
    printf 'Thermal Status: 2\\nCached temperatures:\\n\\tTemperature{mValue=99.0, mType=0, mName=old, mStatus=0}\\n'
    printf 'Current temperatures from HAL:\\n\\tTemperature{mValue=44.5, mType=3, mName=skin, mStatus=2}\\n'"""
    phone = start_device("android", files={"/system/bin/dumpsys": dumpsys})
    put(phone, {ZONE: ""})
    jobs = {"flat": {"command": "true"}, "warm": {"command": "true", "thermal": {"wait": 0, "min_battery": 5}}}
    flat, warm = project.run(jobs, phone)
    assert (flat.error.code, flat.launches) == ("low-battery", [])
    assert (warm.evidence.thermal.peak_c, warm.launches[0].throttled) == (44.5, ["Android's thermal status is 2"])


def test_no_sensor_means_unknown(project, dropbear):
    put(dropbear, {ZONE: -273000})
    assert project.ok({"command": "true"}, dropbear).verdict.thermal == "unknown"


@pytest.mark.parametrize(
    ("zone", "degrees"),
    [("cpu|45000", 45), ("cpu|450", 45), ("cpu|45", 45), ("cpu|0", None), ("cpu|-40000", None), ("cpu|274000", None),
     ("soc|95", None), ("pm8150-vbat-lvl0|4100", None), ("soc-thermal|61111", 61.111), ("cpu|9500", 9.5)],
)  # fmt: skip
def test_zones_use_different_units_and_some_are_junk(zone, degrees):
    assert read_sensors(f"reading|1.5 2\nzone|{zone}\n")[0].temperature_c == degrees


def test_a_fan_or_an_idle_clock_is_not_throttling_but_a_falling_limit_is():
    calm = "reading|1\ncooling|pwm-fan|3\ncpu|policy0|400000|2000000\n"
    assert throttling_signs(read_sensors(calm * 2), 80) == []
    capped = "reading|2\ncooling|cpufreq-cpu0|1\ncpu|policy0|400000|1500000\n"
    assert len(throttling_signs(read_sensors(calm + capped), 80)) == 2


def test_cores_are_pinned_and_read_back(project, any_device):
    command = "grep Cpus_allowed_list /proc/self/status"
    pinned, absent = project.run({str(core): {"command": command, "cores": core} for core in (0, 500)}, any_device)
    assert (pinned.evidence.thermal.cores, stdout_of(pinned).split()[1]) == ("0", "0")
    assert absent.error.code == "bad-setting"


def test_clocks_are_locked_for_the_launch_only(project, openssh):
    job = {"command": f"cd /sys; cat {' '.join(GOVERNORS)}", "lock_clocks": True}
    assert project.result(job, openssh).error.code == "bad-setting"
    put(openssh, GOVERNORS)
    result = project.ok(job, openssh)
    assert stdout_of(result).split() == ["performance"] * 2
    assert result.evidence.thermal.clocks == {"policy0": "performance", "fdab0000.npu": "performance"}
    assert governors(openssh) == GOVERNORS


def test_the_device_restores_its_clocks_after_the_host_is_killed(project, any_device):
    put(any_device, GOVERNORS)
    project.describe({"job": {"command": "sleep 301", "lock_clocks": True, "timeout": 2}}, any_device)
    with project.start("run") as process:
        eventually(lambda: "sleep 301" in any_device.processes())
        assert set(governors(any_device).values()) == {"performance"}
        process.kill()
    eventually(lambda: governors(any_device) == GOVERNORS)


def test_a_replay_restores_the_clocks_whether_it_ends_or_is_stopped(project, any_device):
    put(any_device, GOVERNORS)
    project.ok({"command": f"cd /sys; cat {' '.join(GOVERNORS)}; ${{THEN:-true}}", "lock_clocks": True}, any_device)
    assert project.orch("replay").stdout.splitlines()[-2:] == ["performance"] * 2
    assert governors(any_device) == GOVERNORS
    with project.start("replay", "--env", "THEN=sleep 301") as process:
        eventually(lambda: "sleep 301" in any_device.processes())
        assert set(governors(any_device).values()) == {"performance"}
        process.terminate()
    eventually(lambda: governors(any_device) == GOVERNORS)

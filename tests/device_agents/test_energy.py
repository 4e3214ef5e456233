"""Power sensors, as files in the kernel's units, and the meter on a clock that the tests move."""

import itertools
from types import SimpleNamespace

import pytest

from device_agents import energy, power_sensors
from device_agents.power_sensors import NoPower, Sensor, find_sensor

BATTERY = {"type": "Battery", "status": "Discharging", "current_now": -500_000, "voltage_now": 4_000_000}
INA226 = {"name": "ina226", "power1_input": 3_000_000, "in1_input": 5000, "curr1_input": 600}
INA3221 = {"name": "ina3221", "in1_input": 5000, "curr1_input": 1000, "in2_input": 5000, "curr2_input": 300}
PACKAGE = {"name": "package-0", "energy_uj": 9_000_000, "max_energy_range_uj": 10_000_000}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    for module in (energy, power_sensors):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    monkeypatch.setattr(power_sensors, "CLASSES", str(tmp_path))

    def write(folders):
        for folder, files in folders.items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            for name, value in files.items():
                (tmp_path / folder / name).write_text(f"{value}\n")

    return write


@pytest.mark.parametrize(
    ("folders", "source", "watts"),
    [
        ({"power_supply/battery": BATTERY, "power_supply/usb": {"type": "USB", "online": 0}}, "battery:battery", 2),
        ({"power_supply/battery": BATTERY | {"current_now": 500_000}}, "battery:battery", 2),
        ({"power_supply/battery": BATTERY | {"voltage_now": 4000}}, "battery:battery", 2),
        ({"power_supply/a-gauge": BATTERY, "power_supply/battery": BATTERY}, "battery:battery", 2),
        (
            {
                "power_supply/BAT0": {"type": "Battery", "status": "Not charging", "power_now": 0},
                "power_supply/BAT1": {"type": "Battery", "status": "Discharging", "power_now": -7_000_000},
            },
            "battery:BAT1",
            7,
        ),
        ({"power_supply/battery": BATTERY | {"status": "Full"}, "hwmon/hwmon0": INA226}, "hwmon:ina226/power1", 3),
        ({"hwmon/hwmon0": {"name": "meter", "power1_average": 1_500_000}}, "hwmon:meter/power1", 1.5),
        ({"hwmon/hwmon0": INA3221 | {"in1_label": "VDD_IN", "in2_label": "VDD_SOC"}}, "hwmon:VDD_IN", 5),
    ],
)
def test_each_sensor_is_read_in_watts(sysfs, folders, source, watts):
    sysfs(folders)
    sensor = find_sensor()
    assert (sensor.source, sensor.watts()) == (source, pytest.approx(watts))


@pytest.mark.parametrize(
    ("folders", "reason"),
    [
        ({"power_supply/battery": BATTERY | {"status": "Charging"}}, "on a charger"),
        ({"power_supply/battery": BATTERY, "power_supply/pc_port": {"type": "USB_CDP", "online": 1}}, "on a charger"),
        (
            {"power_supply/my-bat": BATTERY | {"status": "Full"}, "hwmon/hwmon0": INA226 | {"name": "my_bat"}},
            "on a charger",
        ),
        ({"power_supply/battery": BATTERY | {"status": "Unknown"}}, "does not say that it is discharging"),
        ({"power_supply/battery": BATTERY | {"current_now": ""}}, "current_now gave no number"),
        ({"hwmon/hwmon0": INA3221}, "several rails .ina3221/curr1, ina3221/curr2.; .* ORCH_POWER_RAILS"),
    ],
)
def test_a_sensor_that_would_mislead_is_refused(sysfs, folders, reason):
    sysfs(folders)
    with pytest.raises(NoPower, match=reason):
        find_sensor()


def test_a_mouse_an_absent_battery_and_a_thermometer_are_no_sensors(sysfs):
    sysfs({"power_supply/mouse": BATTERY | {"scope": "Device"}, "power_supply/battery": BATTERY | {"present": 0}})
    sysfs({"hwmon/hwmon0": {"name": "cpu_thermal", "temp1_input": 40000}})
    assert find_sensor() is None


def test_named_rails_are_added_up(sysfs, monkeypatch):
    sysfs({"hwmon/hwmon0": INA3221 | {"in1_label": "GPU", "in2_label": "CPU"}})
    monkeypatch.setenv("ORCH_POWER_RAILS", "GPU, CPU")
    assert (find_sensor().source, find_sensor().watts()) == ("hwmon:GPU+CPU", 6.5)
    monkeypatch.setenv("ORCH_POWER_RAILS", "NPU")
    with pytest.raises(NoPower, match="names 'NPU', and hwmon has GPU, CPU"):
        find_sensor()


def test_packages_are_counted_once_each_through_a_wrap(sysfs, clock):
    zones = ["intel-rapl:0", "intel-rapl:0:0", "intel-rapl-mmio:0", "intel-rapl:1"]
    names = ["package-0", "core", "package-0", "package-1"]
    sysfs({f"powercap/{zone}": PACKAGE | {"name": name} for zone, name in zip(zones, names, strict=True)})
    sensor = find_sensor()
    clock.sleep(0.5)
    sysfs({f"powercap/{zone}": {"energy_uj": 2_000_000} for zone in zones})
    assert (sensor.source, sensor.watts()) == ("powercap:package-0+package-1", 12)


@pytest.fixture
def measure(clock, monkeypatch):
    """The report for 100 inferences a second, during which a sensor shows `watts_at(second)`."""
    monkeypatch.setattr(energy, "_read_heat", lambda: None)

    def run(seconds, watts_at, seconds_left=600):
        sensor = Sensor("battery:b", lambda: watts_at(clock.now), shortest_s=5)
        monkeypatch.setattr(energy, "find_sensor", lambda: sensor)
        meter = energy.Meter()

        def wait(pause):
            clock.sleep(min(pause, seconds - clock.now))
            return clock.now >= seconds

        done = SimpleNamespace(wait=wait, set=lambda: None)
        monkeypatch.setattr(energy, "threading", SimpleNamespace(Event=lambda: done, Thread=thread))
        with meter.measuring():
            pass
        return meter.report(100 * seconds, seconds_left)

    thread = energy.threading.Thread
    return run


def gauge(every_s, until_s, unit=1):
    """It shows the average over its last period, with a little noise, of 5 W at work and 1 W at rest."""

    def watts_at(second):
        period = (second + 0.3) // every_s
        end = period * every_s - 0.3
        working_s = max(min(end, until_s) - max(end - every_s, 0), 0)
        return (1 + 4 * working_s / every_s + period % 2 / 1000) / unit

    return watts_at


@pytest.mark.parametrize(("every_s", "seconds"), [(0.1, 6), (1.5, 30), (10, 300)])
def test_a_gauge_that_lags_gives_the_power_at_work_and_at_rest(measure, every_s, seconds):
    report = measure(seconds, gauge(every_s, seconds))
    assert [report["avg_w"], report["idle_w"], report["per_s"]] == pytest.approx([5, 1, 100], rel=0.015)


def test_a_gauge_in_milliamperes_is_recognised(measure):
    report = measure(6, gauge(0.1, 6, unit=1000))
    assert (report["source"], report["avg_w"]) == ("battery:b (read as mA)", pytest.approx(5, rel=0.01))


def test_a_sensor_without_noise_counts_if_it_follows_the_load(measure):
    report = measure(6, lambda second: 5 if second < 6.5 else 1)
    assert [report["avg_w"], report["idle_w"]] == pytest.approx([5, 1])


def test_a_short_launch_gets_a_reason_and_no_rest(measure, clock):
    assert "2 s of inference is too short for battery:b, which needs 5 s" in measure(2, gauge(0.1, 2))["reason"]
    assert clock.now == pytest.approx(2)


@pytest.mark.parametrize(
    ("watts_at", "seconds_left", "reason"),
    [
        (gauge(10, 20), 600, "too short for battery:b, which hardly changed"),
        (lambda _: 2, 600, "hardly changed"),
        (lambda second: 2 + second / 100, 600, "no more power during the inferences than at rest"),
        (gauge(1, 20), 3, "'timeout' leaves no room"),
    ],
)
def test_no_figure_is_made_up(measure, watts_at, seconds_left, reason):
    assert list(report := measure(20, watts_at, seconds_left)) == ["reason"]
    assert reason in report["reason"]


def test_a_charger_that_is_plugged_in_midway_ends_the_measurement(measure):
    readings = itertools.count()

    def watts_at(second):
        if 3 < second < 4:
            raise NoPower(power_sensors.ON_A_CHARGER)
        return 5 + next(readings) % 2

    assert measure(10, watts_at) == {"reason": power_sensors.ON_A_CHARGER}

"""Jobs with a `duration`, and their energy, on lab devices whose /sys the tests write."""

import itertools
import json
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import orchestrator
from orchestrator.devices.remote.sensors import read_sensors
from orchestrator.errors import InputError
from orchestrator.results.types import Launch, Power, Result, Window
from orchestrator.runtimes.base import Measurement
from orchestrator.sweep.job import attempts
from orchestrator.sweep.scheduling import device_runner
from orchestrator.sweep.verdicts.energy import judge_energy
from orchestrator.sweep.verdicts.sustained import sustained_of
from tests.support import LOCAL, doubling_model, workdir_of

PERF_TEST = Path(__file__).parents[2] / "stand_ins/onnxruntime_perf_test"


def put(device, files):
    for name, value in files.items():
        path = device.sys / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_name("draft").write_text(f"{value}\n")
        path.with_name("draft").replace(path)


@contextmanager
def heating_up(device):
    """While a long launch runs, the board is at 90 °C and draws 5 W in place of 1 W."""
    done = threading.Event()

    def follow():
        for noise in itertools.count():
            works = False
            with suppress(OSError):  # The job's folder goes when it is done.
                works = any(path.read_text().strip() for path in workdir_of(device).glob("jobs/*/.orch/window"))
            put(device, {"class/hwmon/hwmon0/power1_input": (5_000_000 if works else 1_000_000) + noise})
            put(device, {"class/thermal/thermal_zone0/temp": 90000 if works else 41000})
            if done.wait(0.05):
                return

    put(device, {"class/hwmon/hwmon0/name": "ina226", "class/hwmon/hwmon0/power1_input": 1_000_000})
    put(device, {"devices/system/cpu/cpufreq/policy0/scaling_cur_freq": 1_200_000})
    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_one_long_launch_gives_windows_heat_and_energy_and_is_not_repeated(project, openssh):
    project.defaults = {"launches": 3, "repeats": 5, "thermal": {"retries": 2}}
    job = {"model": doubling_model(project.folder / "net.onnx"), "duration": "4s", "options": {"threads": 1}}
    with heating_up(openssh):
        result = project.ok(job, openssh)

    (launch,) = [*result.launches, *result.discarded_launches]
    windows = result.sustained.windows
    assert (result.verdict.thermal, result.verdict.accuracy) == ("throttled", "match")
    assert (result.settings["duration"], result.settings["timeout"]) == (4, 604)
    assert windows[-1].end_s >= 4
    assert launch.inferences == sum(one.inferences for one in windows) > len(launch.samples_ms)
    assert result.latency_ms.avg * launch.inferences == pytest.approx(sum(w.avg_ms * w.inferences for w in windows))
    assert result.latency_ms.min <= result.latency_ms.p50 <= result.latency_ms.p99 <= result.latency_ms.max
    assert (90, {"policy0": 1200}, True) in [(one.temperature_c, one.cpu_mhz, one.throttled) for one in windows]
    assert len(result.model_dump_json()) < 12_000

    energy = result.energy
    assert energy, result.evidence.energy
    assert energy.source == "hwmon:ina226/power1"
    assert [energy.avg_w, energy.idle_w] == pytest.approx([5, 1], rel=0.2)
    assert energy.mj_per_inference == pytest.approx(4000 * windows[-1].end_s / launch.inferences, rel=0.3)


def test_a_phone_that_closes_sysfs_has_its_windows_read_by_androids_service(project, provisioned, start_device):
    dumpsys = b"""#!/system/bin/sh
    printf 'Thermal Status: 0\\nCurrent temperatures:\\n\\tTemperature{mValue=44.5, mType=3, mName=skin, m}\\n'"""
    phone = start_device("android", files={"/system/bin/dumpsys": dumpsys})
    put(phone, {"class/thermal/thermal_zone0/temp": ""})
    result = project.ok({"model": doubling_model(project.folder / "net.onnx"), "duration": 4}, phone)
    assert (44.5, False) in [(one.temperature_c, one.throttled) for one in result.sustained.windows]


@pytest.mark.slow
def test_the_deadline_is_the_timeout_and_the_duration_together(project):
    python = project.write("python", f'#!/bin/sh\n[ "$1" = -B ] && exec sleep 60\nexec {sys.executable} "$@"\n', 0o755)
    job = {"model": doubling_model(project.folder / "net.onnx"), "duration": 1, "timeout": 0.5}
    result = project.result(job, {"here": LOCAL["here"] | {"python": str(python)}})
    assert result.error.message == "launch 1 was stopped after 1.5 s"


@pytest.mark.slow
def test_a_baselines_files_get_the_deadline_of_their_own_duration_in_pairs(project, monkeypatch):
    job = {"model": doubling_model(project.folder / "net.onnx"), "launches": 1, "timeout": 100, "check": False}
    project.ok(job | {"duration": 0.25})
    deadlines = []
    monkeypatch.setattr(device_runner, "suspicion", lambda *_: "slower")
    monkeypatch.setattr(attempts, "launch_in_pairs", lambda stored, *_: deadlines.append(stored.job.spec.deadline_s))
    project.describe({"job": job})
    orchestrator.run(inventory=project.folder / "lab.yaml", baseline="latest")
    assert deadlines == [100.25]


def test_a_phone_on_a_charger_has_no_energy_and_says_why(project, openssh):
    battery = {"type": "Battery", "status": "Charging", "capacity": 80, "current_now": 9, "voltage_now": 4_000_000}
    put(openssh, {f"class/power_supply/battery/{name}": value for name, value in battery.items()})
    result = project.ok({"model": doubling_model(project.folder / "net.onnx"), "launches": 1}, openssh)
    fields = json.loads(result.model_dump_json())
    assert (fields["energy"], fields["sustained"]) == (None, None)
    assert "on a charger" in result.evidence.energy.reason


def test_a_vendors_program_is_refused_before_anything_is_pushed(project, android):
    job = {"model": doubling_model(project.folder / "net.onnx"), "duration": 60}
    result = project.result(job, {"phone": android.entry | {"kit": "ort"}}, kits={"ort": [PERF_TEST]})
    assert (result.error.code, result.bytes_pushed) == ("unsupported-option", 0)
    assert "onnxruntime_perf_test on this device, which cannot time a 'duration'" in result.error.message


@pytest.fixture
def settings_of(project):
    model = str(doubling_model(project.folder / "net.onnx"))

    def plan(job, **defaults):
        job = job if "command" in job else {"model": model, **job}
        book = {"defaults": defaults, "jobs": {"job": job}}
        planned = orchestrator.run(book, inventory={"devices": LOCAL}, dry_run=True)
        return [(one["settings"].get("duration"), one["settings"]["launches"]) for one in planned]

    return plan


def test_what_a_job_says_displaces_the_defaults(settings_of):
    assert settings_of({"duration": "5m"}, launches=3, repeats=20) == [(300, 1)]
    assert settings_of({"duration": 9, "launches": 2}) == [(9, 2)]
    assert settings_of({"matrix": {"duration": ["1m", 5]}}, launches=3) == [(60, 1), (5, 1)]
    assert settings_of({}, duration=7, launches=2) == [(7, 2)]
    assert settings_of({"repeats": 4}, duration=7) == [(None, 3)]
    assert settings_of({"command": "true"}, duration=7) == [(None, 1)]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"duration": 5, "repeats": 3}, "'duration' and 'repeats' each say"),
        ({"duration": 5, "command": "true"}, "a command cannot have a 'duration'"),
        ({"duration": "2d"}, "a day at most"),
        ({"duration": "soon"}, "not a duration"),
        ({"duration": 0}, "greater than 0"),
    ],
)
def test_a_duration_that_cannot_work_is_refused(settings_of, job, message):
    with pytest.raises(InputError, match=message):
        settings_of(job)


def long_launch(*times, **fields):
    windows = [Window(start_s=at, end_s=at + 1, inferences=9, avg_ms=ms) for at, ms in enumerate(times)]
    return Launch(windows=windows, **fields)


def test_each_window_gets_its_own_reading_and_a_fallen_clock_limit_counts():
    log = "".join(
        f"reading|{at} 0\nzone|soc-thermal|{degrees}000\ncpu|policy0|{mhz}000|{mhz}000\n{label}\n"
        for at, (degrees, mhz, label) in enumerate([(40, 2000, ""), (50, 2000, "window|0"), (70, 900, "window|2")])
    )
    found = sustained_of([long_launch(10, 12, 15, sensors=read_sensors(log))], hot_c=80)
    assert (found.first_ms, found.last_ms, found.slowdown) == (10, 15, 0.5)
    assert [(one.temperature_c, one.throttled) for one in found.windows] == [(50, False), (None, None), (70, True)]


def test_of_several_long_launches_the_middle_one_is_shown():
    assert sustained_of([long_launch(1, last) for last in (9, 2, 3)], hot_c=80).last_ms == 3


def test_energy_is_shared_among_inferences_that_overlap():
    power = Power(source="hwmon:VDD_IN", avg_w=7, idle_w=1, per_s=100)
    result = Result(device="", job="", runtime="", launches=[Launch(why_no_power="short"), Launch(power=power)])
    judge_energy(result, [Measurement(throughput_per_s=300)] * 2)
    assert (result.energy.mj_per_inference, result.evidence.energy.reason) == (20, None)

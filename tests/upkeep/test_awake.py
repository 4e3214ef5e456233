"""Keeping a phone awake during a sweep."""

import signal

import pytest

from tests.faults.support import held, leases_on, let_go, noted, started
from tests.support import eventually
from tests.sweep.verdicts.test_heat import put
from tests.upkeep.support import executed

OWNERS = {"system.screen_off_timeout": "30000"}
AWAKE = {"global.stay_on_while_plugged_in": "7", "system.screen_off_timeout": "2147483647"}


def settings(phone):
    return {file.name: file.read_text().strip() for file in (phone.home / "settings").iterdir()}


@pytest.mark.parametrize("status", [0, 130], ids=["finished", "interrupted"])
def test_a_phone_stays_awake_for_the_sweep_and_then_gets_its_own_settings_back(project, phone, sweep, status):
    project.describe({"job": held("job")}, phone)
    run = sweep().until(lambda: started(phone))
    assert (settings(phone), (phone.home / "input").read_text()) == (AWAKE, "keyevent KEYCODE_WAKEUP\n")
    if status:
        run.process.send_signal(signal.SIGINT)
    else:
        let_go(phone)
    run.results(status)
    assert (settings(phone), leases_on(phone)) == (OWNERS, [])


@pytest.mark.parametrize("contact", ["exec", "run"])
def test_after_a_killed_run_the_next_contact_puts_the_owners_settings_back(project, phone, sweep, contact):
    project.describe({"job": held("job")}, phone)
    sweep().until(lambda: started(phone)).kill()
    let_go(phone)
    eventually(lambda: not list(phone.home.glob("orch-lease/*/running")))
    assert settings(phone) == AWAKE
    if contact == "exec":
        assert executed(project, "--", "settings get system screen_off_timeout")[0]["stdout"] == "30000\n"
    else:
        project.ok(noted("next"), {"phone": {**phone.entry, "workdir": "/data/local/tmp/other"}})
    assert settings(phone) == OWNERS


def test_root_takes_a_wake_lock_and_leaves_the_screen_alone(project, phone, sweep):
    put(phone, {"power/wake_lock": "", "power/wake_unlock": ""})
    project.describe({"job": held("job")}, phone)
    run = sweep().until(lambda: started(phone))
    lock, unlock = phone.sys / "power/wake_lock", phone.sys / "power/wake_unlock"
    assert (lock.read_text(), unlock.read_text(), settings(phone)) == ("orch\n", "\n", OWNERS)
    let_go(phone)
    run.results()
    assert unlock.read_text() == "orch\n"


def test_none_of_the_upkeep_costs_a_healthy_phone_a_round_trip(project, phone, caplog):
    put(phone, {"class/thermal/thermal_zone1/type": "pmic", "class/thermal/thermal_zone1/temp": 60000})
    with caplog.at_level("DEBUG", "orch.commands"):
        project.ok({"command": "true", "preflight": False}, phone)
    # They are the facts, the lease, the staging, the launch and the release.
    assert len([record for record in caplog.records if record.name == "orch.commands"]) == 5

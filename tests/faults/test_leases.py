"""One run at a time on a device."""

import json
import socket
import stat
from pathlib import Path

import pytest

import orchestrator
from orchestrator.devices.remote import lease
from tests.faults.support import assert_tidy, beat_in, codes, held, leases_on, let_go, noted, started
from tests.lab.host import put
from tests.support import eventually, workdir_of

BOOT = Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def uptime():
    return float(Path("/proc/uptime").read_text().split()[0])


def lease_from_elsewhere(phone, beat):
    entry = phone.home / "orch-lease/theirs.00000000"
    entry.mkdir(parents=True)
    (entry / "holder").write_text(json.dumps({"user": "ada", "host": "elsewhere", "machine": "x", "pid": 2**22 + 1}))
    (entry / "beat").write_text(f"{beat}\n")


def test_a_second_run_is_told_the_holder_and_waits_whatever_its_workdir(project, sweep, dropbear):
    project.describe({"first": held("first")}, dropbear)
    first = sweep().until(lambda: started(dropbear))
    holder = f"@{socket.gethostname()} (run {orchestrator.list_runs()[0].run_id})"
    assert holder in project.orch("devices", "--inventory", "lab.yaml").stdout

    # Another user must be able to add an entry, and to remove one that has expired.
    (entry,) = leases_on(dropbear)
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in (entry.parent, entry)] == [0o777] * 2

    after = {"command": "test -e ~/.orch/go"}
    project.describe({"a": after, "b": after}, {"other": {**dropbear.entry, "workdir": "~/other"}})
    impatient, patient = sweep("--wait", "0.1"), sweep()
    results = impatient.results(1)
    assert (codes(results), holder in results[0]["error"]["message"]) == (["busy"] * 2, True)
    patient.until_it_says(f"{holder}; waiting")
    let_go(dropbear)
    assert (codes(first.results()), codes(patient.results())) == (["ok"], ["ok"] * 2)
    assert_tidy(dropbear)


def test_runs_that_start_together_take_turns(project, sweep, android):
    project.describe({"a": {"command": "mkdir ../../mine && sleep 0.3 && rmdir ../../mine"}}, android)
    assert [codes(run.results()) for run in [sweep() for _ in range(3)]] == [["ok"]] * 3


@pytest.mark.parametrize(
    ("boot", "age", "holder"),
    [(BOOT, 0, "ada@elsewhere (run theirs)"), (BOOT, lease.EXPIRY_S + 1, None), ("an-earlier-boot", 0, None)],
    ids=["fresh", "silent for too long", "from before a reboot"],
)
def test_a_lease_expires_by_the_devices_uptime(project, android, boot, age, holder):
    lease_from_elsewhere(android, f"{boot} {uptime() - age:.2f}")
    project.describe({"a": noted("a")}, android)
    assert orchestrator.list_devices(project.folder / "lab.yaml")[0].held_by == holder
    assert project.orch("run", "--wait", "0").returncode == (1 if holder else 0)
    assert len(leases_on(android)) == (1 if holder else 0)


def test_an_unclear_answer_is_not_taken_for_the_lease(project, android):
    put(android.home / "orch-lease/an odd name.00000000/holder", "")
    result = project.result(noted("a"), android)
    assert (result.error.code, "neither gave" in result.error.message, started(android)) == ("busy", True, [])


def test_without_an_uptime_a_lease_expires_once_it_is_seen_to_stand_still(project, android, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_S", 1)
    lease_from_elsewhere(android, "")
    assert project.ok(noted("a"), android).duration_s > 1


def test_a_dead_runs_job_keeps_the_device_until_it_ends_and_is_then_cleared(project, sweep, dropbear):
    project.describe({"a": held("a")}, dropbear)
    sweep().until(lambda: started(dropbear)).kill()
    (entry,) = leases_on(dropbear)
    beat = beat_in(entry)
    second = sweep().until_it_says("waiting")
    eventually(lambda: beat_in(entry) != beat)
    assert started(dropbear) == ["a"]
    (workdir_of(dropbear) / "jobs/not-orchs").mkdir()
    let_go(dropbear)
    assert codes(second.results()) == ["ok"]
    (workdir_of(dropbear) / "jobs/not-orchs").rmdir()
    assert_tidy(dropbear)

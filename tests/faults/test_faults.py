"""Links and devices that fail in the middle of a sweep."""

import time
from pathlib import Path

import pytest

from tests.faults.support import assert_tidy, codes, held, let_go, noted, started
from tests.lab import adb
from tests.support import stdout_of


def assert_ran_once(result, device):
    assert (started(device), result["attempts"]) == (["a"], [])
    assert Path(result["artifacts"], "launch-1/stdout.log").read_text() == "a is done\n"
    assert "the link dropped during launch 1, which ran on" in result["warnings"]
    assert_tidy(device)


def test_a_refused_connection_is_reported_within_15_seconds_for_all_its_jobs(project, dropbear):
    dropbear.stop()
    begun = time.monotonic()
    results = project.run({"job": {"command": "true", "matrix": {"n": [1, 2, 3, 4]}}}, dropbear)
    assert time.monotonic() - begun < 15
    assert [(result.error.code, "refused" in result.error.message) for result in results] == [("unreachable", True)] * 4


@pytest.mark.parametrize("kind", ["android", "dropbear"])
def test_after_a_dropped_link_the_job_is_collected_and_not_started_again(project, sweep, start_device, kind):
    device = start_device(kind)
    project.describe({"a": held("a")}, device)
    run = sweep().until(lambda: started(device))
    device.cut_links()
    run.until_it_says("connecting again")
    let_go(device)
    assert_ran_once(*run.results(), device)


def test_a_frozen_adbd_is_noticed_and_outlasted(project, sweep, android):
    project.describe({"a": held("a")}, {"phone": {**android.entry, "stall": 10}})
    run = sweep().until(lambda: started(android))
    android.freeze()
    let_go(android)
    run.until_it_says("connecting again")
    android.thaw()
    assert_ran_once(*run.results(), android)


def test_the_adb_server_may_restart(project, sweep, android, lab, monkeypatch):
    for name, value in adb.NO_OTHER_SERVER.items():
        monkeypatch.setenv(name, value)
    project.describe({"a": held("a")}, android)
    run = sweep().until(lambda: started(android))
    lab.adb_server.restart()
    let_go(android)
    assert_ran_once(*run.results(), android)


def test_a_job_lost_in_a_reboot_is_started_again(project, sweep, android):
    project.describe({"a": held("a"), "b": noted("b")}, android)
    run = sweep().until(lambda: started(android))
    android.reboot()
    let_go(android)
    first, _ = run.results()
    assert started(android) == ["a", "a", "b"]
    assert ["rebooted" in attempt["reason"] for attempt in first["attempts"]] == [True]
    assert_tidy(android)


def test_retries_are_bounded_and_a_device_that_keeps_failing_is_quarantined(project, sweep, dropbear):
    project.describe({name: held(name) for name in "abcd"}, {"board": {**dropbear.entry, "retries": 0}})
    run = sweep()
    for name in "abc":
        run.until(lambda name=name: name in started(dropbear))
        dropbear.reboot()
    assert codes(run.results(1)) == ["unreachable"] * 4
    assert (started(dropbear), "quarantined" in run.said) == (["a", "b", "c"], True)
    assert_tidy(dropbear)


def test_a_recovery_command_brings_a_lost_device_back(project, sweep, dropbear):
    # The daemon that it leaves behind must not hold the sweep up.
    recover = 'echo "$ORCH_DEVICE $ORCH_DEVICE_HOST" >asked; until [ -e on ]; do sleep 0.05; done; '
    recover += "(while [ -e on ] && kill -0 $PPID; do sleep 0.1; done) &"
    project.describe({"a": held("a")}, {"board": {**dropbear.entry, "reconnect": 0, "recover": recover}})
    run = sweep().until(lambda: started(dropbear))
    dropbear.stop()
    run.until((project.folder / "asked").exists)
    dropbear.reboot()
    let_go(dropbear)
    project.write("on", "")
    assert codes(run.results()) == ["ok"]
    assert (project.folder / "asked").read_text() == "board 127.0.0.1\n"


def test_a_recovery_command_that_fails_says_why_and_is_tried_twice(project, sweep, dropbear):
    dropbear.stop()
    entry = {**dropbear.entry, "reconnect": 0, "recover": "echo no such hub >&2; exit 4"}
    project.describe({"a": noted("a"), "b": noted("b")}, {"board": entry})
    run = sweep()
    assert codes(run.results(1)) == ["unreachable"] * 2
    assert run.said.count("its recovery command exited with status 4: no such hub") == 2


def test_the_jobs_own_failures_are_not_retried_and_cost_no_quarantine(project, android):
    jobs = {name: noted(name, "exit 1") for name in "abc"} | {"hung": {**noted("hung", "sleep 301"), "timeout": 1}}
    results = project.run({**jobs, "fine": noted("fine")}, android)
    assert [result.error and result.error.code for result in results] == [*["crashed"] * 3, "timeout", None]
    assert [name for name in started(android) if name != "hung"] == ["a", "b", "c", "fine"]
    assert [result.attempts for result in results] == [[]] * 5


def test_a_job_that_keeps_forking_out_of_its_group_leaves_nothing(project, dropbear):
    spawner = "setsid sh -c 'while :; do setsid sleep 301 & touch forked; sleep 0.01; done' &"
    project.ok({"command": f"{spawner} until [ -e forked ]; do sleep 0.05; done"}, dropbear)
    assert_tidy(dropbear)


def test_a_flood_keeps_its_head_and_tail(project, any_device):
    flood = "echo first; yes 0123456789012345678901234567890123456789 | head -n 300000; echo last"
    log = stdout_of(project.ok({"command": flood}, any_device))
    assert (log[:6], log[-5:], log.count("the middle of this log was cut")) == ("first\n", "last\n", 1)
    assert 8_000_000 <= len(log) < 8_001_000


def test_a_flood_without_end_meets_its_deadline(project, android):
    result = project.result({"command": "yes >&2", "timeout": 1}, android)
    assert result.error.code == "timeout"
    assert Path(result.artifacts, "launch-1/stderr.log").stat().st_size < 8_001_000


def test_half_written_json_fails_only_its_job(project, dropbear):
    half = noted("half", """printf '{"schema": 1, "rep' >.orch/out/result.json""")
    broken, after = project.run({"half": half, "after": noted("after")}, dropbear)
    assert (broken.error.code, after.status, started(dropbear)) == ("incomplete-output", "ok", ["half", "after"])


def test_a_failure_collects_the_systems_logs_and_only_its_own_tombstone(project, start_device):
    tools = {f"/system/bin/{name}": f"#!/system/bin/sh\necho {name} says".encode() for name in ("logcat", "dmesg")}
    phone = start_device("android", files={**tools, "/data/tombstones/tombstone_00": b"an old crash"})
    tombstones = phone.home.parents[1] / "tombstones"
    (tombstones / "tombstone_00").rename(phone.home / "tombstone_00")
    tombstones.rmdir()
    tombstones.symlink_to("local/tmp/")  # where a job can write one

    crash = "sleep 1.1; echo a new crash >/data/tombstones/tombstone_01; kill -SEGV $$"
    jobs = {"fine": {"command": "true"}, "failed": {"command": "exit 1"}, "crashed": {"command": crash}}
    logs = [
        {log.name: log.read_text() for log in Path(one.artifacts).glob("*.log")} for one in project.run(jobs, phone)
    ]
    system = {"dmesg.log": "dmesg says\n", "logcat.log": "logcat says\n"}
    assert logs == [{}, system, {**system, "tombstone.log": "a new crash\n"}]

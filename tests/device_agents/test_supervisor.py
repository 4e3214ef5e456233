"""The supervisor, under mksh, busybox ash and dash."""

import signal

import pytest

from tests.support import eventually, stdout_of, workdir_of

pytestmark = pytest.mark.slow


def sleepers(device):
    return [line for line in device.processes() if "sleep" in line]


def test_a_job_past_its_deadline_is_killed_with_its_children(project, any_device):
    result = project.result({"command": "echo before; trap '' TERM; sleep 301 & sleep 302", "timeout": 1}, any_device)
    assert (result.status, result.error.code, stdout_of(result)) == ("failed", "timeout", "before\n")
    eventually(lambda: not sleepers(any_device))


def test_a_job_that_ends_leaves_no_child_and_no_watchdog(project, any_device):
    result = project.ok({"command": "sleep 301 & sleep 0.2"}, any_device)
    assert result.launches[0].wall_ms >= 190
    eventually(lambda: not sleepers(any_device))


def test_exit_statuses_and_signals_are_reported(project, any_device):
    jobs = {"status": {"command": "echo why >&2; exit 3"}, "signal": {"command": "kill -SEGV $$"}}
    status, killed = project.run(jobs, any_device)
    assert (status.launches[0].exit_status, status.error.message) == (3, "the command exited with status 3: why")
    assert (killed.error.code, killed.error.message) == ("crashed", "the command was killed by SIGSEGV")


def test_a_job_outlives_a_dropped_link(project, any_device):
    project.describe({"job": {"command": "sleep 1.5; echo done >../../finished"}}, any_device)
    process = project.start("run")
    eventually(lambda: "sleep 1.5" in any_device.processes())
    process.kill()
    process.communicate()
    eventually((workdir_of(any_device) / "finished").exists)
    eventually(lambda: not sleepers(any_device))


def test_ctrl_c_stops_the_job_and_keeps_finished_results(project, any_device):
    project.describe({"quick": {"command": "true"}, "slow": {"command": "sleep 301"}}, any_device)
    process = project.start("run")
    eventually(lambda: "sleep 301" in any_device.processes())
    process.send_signal(signal.SIGINT)
    stdout, stderr = process.communicate()
    assert process.returncode == 130, stderr
    assert "1 ok, 1 not run (interrupted)" in stdout
    eventually(lambda: not sleepers(any_device))


def test_a_process_that_leaves_its_group_is_killed_too(project, any_device):
    project.ok({"command": "setsid sleep 301 </dev/null >/dev/null 2>&1 & sleep 0.2"}, any_device)
    eventually(lambda: not sleepers(any_device))


def test_no_job_runs_on_top_of_one_that_lost_its_link(project, any_device):
    project.describe({"cut": {"command": "sleep 4"}, "next": {"command": "sleep 1.1"}}, any_device)
    process = project.start("run")
    eventually(lambda: "sleep 4" in any_device.processes())
    any_device.cut_links()
    running = eventually(lambda: (lines := any_device.processes()) and "sleep 1.1" in lines and lines)
    process.communicate()
    assert "sleep 4" not in running
    assert list((workdir_of(any_device) / "jobs").iterdir()) == []


def test_a_process_that_also_clears_its_environment_is_killed_and_holds_nothing_up(project, any_device):
    result = project.ok({"command": 'env -i "PATH=$PATH" setsid sleep 301 & sleep 0.3; echo done'}, any_device)
    assert stdout_of(result) == "done\n"
    eventually(lambda: not sleepers(any_device))


def test_a_process_that_cannot_be_found_still_does_not_hold_the_launch(project, android):
    result = project.ok({"command": 'env -i "PATH=$PATH" setsid sleep 301 9<&- & sleep 0.3'}, android)
    assert result.duration_s < 60


def test_a_job_that_kills_its_supervisor_is_still_ended(project, android):
    command = "exec >/dev/null 2>&1; sleep 0.2; kill -9 $PPID; sleep 301"
    assert project.result({"command": command, "timeout": 1}, android).status == "failed"
    eventually(lambda: not sleepers(android))

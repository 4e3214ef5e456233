"""Locking clocks through sudo, and restoring those that were left locked."""

import pytest

import orchestrator
from orchestrator.devices.remote.clocks import clocks_command
from tests.faults.support import held, leases_on, let_go, started
from tests.support import eventually, stdout_of, workdir_of
from tests.sweep.verdicts.test_heat import GOVERNORS, governors, put
from tests.upkeep.support import executed, with_keys

SHOW = {"command": f"cd /sys; cat {' '.join(GOVERNORS)}", "lock_clocks": True, "launches": 2}
LOCKED = dict.fromkeys(GOVERNORS, "performance")


def only_for_root(device):
    put(device, GOVERNORS)
    for name in GOVERNORS:
        (device.sys / name).chmod(0o444)


def kill_a_locked_job(project, device, sweep):
    """As `adb root` does: all that the daemon started dies, and the kernel keeps its governors."""
    project.describe({"job": {**held("job"), "lock_clocks": True}}, device)
    sweep().until(lambda: started(device)).kill()
    device.reboot()
    for lease in leases_on(device):
        (lease / "beat").write_text("an-earlier-boot 1\n")  # This saves waiting for it to expire.
    assert governors(device) == LOCKED


def test_the_memory_clock_is_locked_and_the_gpus_bus_is_not(project, any_device):
    units = {f"class/devfreq/{name}/governor": "ondemand" for name in ("dmc", "soc:qcom,gpubw", "5000.qcom,kgsl-3d0")}
    put(any_device, units)
    result = project.ok({"command": "true", "lock_clocks": True}, any_device)
    assert result.evidence.thermal.clocks == {"dmc": "performance", "5000.qcom,kgsl-3d0": "performance"}
    assert {(any_device.sys / name).read_text() for name in units} == {"ondemand\n"}


def test_sudo_locks_the_clocks_that_the_user_cannot_for_a_job_and_its_replay(project, board):
    only_for_root(board)
    refused = project.result(SHOW, with_keys(board, sudo_password_env=None))
    assert (refused.error.code, "sudo_password_env" in refused.error.fix) == ("bad-setting", True)
    result = project.ok(SHOW, board)
    assert (stdout_of(result, 2).split(), governors(board)) == (["performance"] * 2, GOVERNORS)
    assert (project.orch("replay").stdout.splitlines()[-2:], governors(board)) == (["performance"] * 2, GOVERNORS)
    assert not (workdir_of(board) / "state/governors").exists()


def test_the_device_restores_what_sudo_locked_after_the_host_is_killed(project, board, sweep):
    only_for_root(board)
    project.describe({"job": {**held("job"), "lock_clocks": True}}, board)
    sweep().until(lambda: started(board)).kill()
    assert governors(board) == LOCKED
    let_go(board)
    eventually(lambda: governors(board) == GOVERNORS)


@pytest.mark.parametrize("contact", [["exec", "--", "true"], ["clean", "-i", "lab.yaml"]], ids=["exec", "clean"])
def test_the_next_holder_of_the_lease_restores_what_a_killed_job_locked(project, android, sweep, contact):
    put(android, GOVERNORS)
    kill_a_locked_job(project, android, sweep)
    assert (project.orch(*contact).returncode, governors(android)) == (0, GOVERNORS)


def test_a_holder_that_cannot_restore_them_says_so_and_leaves_them_to_one_that_can(project, board, sweep):
    only_for_root(board)
    kill_a_locked_job(project, board, sweep)
    events = []
    orchestrator.execute(
        "true", inventory={"devices": with_keys(board, sudo_password_env=None)}, progress=events.append
    )
    assert (["left the clocks locked" in event.text for event in events], governors(board)) == ([True], LOCKED)
    (result,) = executed(project, "--", SHOW["command"])
    assert result["stdout"].split() == list(GOVERNORS.values())


def test_a_resumed_run_leaves_the_clocks_of_its_running_job_locked(project, dropbear, sweep):
    put(dropbear, GOVERNORS)
    project.describe({"job": {**held("job"), "lock_clocks": True}}, dropbear)
    sweep().until(lambda: started(dropbear)).kill()
    resumed = sweep("--resume", "latest").until_it_says("launch 1")
    assert governors(dropbear) == LOCKED
    let_go(dropbear)
    assert (resumed.results()[0]["status"], governors(dropbear)) == ("ok", GOVERNORS)


def test_the_process_that_stays_behind_to_restore_them_does_not_hold_the_link_open(openssh):
    """Unlike dropbear, sshd waits until every process has closed a command's output."""
    put(openssh, GOVERNORS)
    hold = clocks_command(str(workdir_of(openssh)), "hold", "/never", "600")
    (result,) = orchestrator.execute(hold, inventory={"devices": with_keys(openssh)}, timeout=5)
    assert (result.error, result.exit_status) == (None, 0)


def test_clocks_are_read_back_even_if_root_owns_the_record_of_them(project, board):
    only_for_root(board)
    # The record is made during the setup, because taking the lease would clear it.
    record = "mkdir -p .orch/state && : >.orch/state/governors && chmod 444 .orch/state/governors"
    assert set(project.ok(SHOW, with_keys(board, setup=record)).evidence.thermal.clocks.values()) == {"performance"}

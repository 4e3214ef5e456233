"""`setup` and `teardown`."""

import signal
import threading

import pytest

import orchestrator
from orchestrator.sweep.scheduling import running
from tests.faults.support import assert_tidy, codes, held, leases_on, let_go, noted, started
from tests.support import eventually
from tests.upkeep.support import diary, note, with_keys


def kept(device, **keys):
    return with_keys(device, **{"setup": note(device, "setup"), "teardown": note(device, "teardown"), **keys})


def test_they_run_once_around_all_jobs_and_under_the_lease(project, any_device):
    leased = "ls -d /data/local/tmp/orch-lease/* /tmp/orch-lease/* ~/.orch/lease/* 2>/dev/null | grep -q lease && "
    devices = kept(any_device, **{key: leased + note(any_device, key) for key in ("setup", "teardown")})
    project.run({name: {"command": note(any_device, name), "launches": 2} for name in "ab"}, devices)
    assert diary(any_device) == ["setup", "a", "a", "b", "b", "teardown"]
    assert_tidy(any_device)


def test_a_failed_setup_fails_the_devices_jobs_with_its_output_and_is_torn_down(project, dropbear):
    setup = [note(dropbear, "first"), "echo no kiosk >&2; exit 4", note(dropbear, "never")]
    project.describe(
        {name: noted(name) for name in "ab"},
        kept(dropbear, setup=setup, teardown=["echo broken; false", note(dropbear, "teardown")]),
    )
    events = []
    results = orchestrator.run(inventory=project.folder / "lab.yaml", progress=events.append).results
    assert [one.error.code for one in results] == ["setup-failed"] * 2
    assert all("status 4: no kiosk" in one.error.message for one in results)
    assert (diary(dropbear), started(dropbear), leases_on(dropbear)) == (["first", "teardown"], [], [])
    assert any("teardown failed" in event.text and "status 1: broken" in event.text for event in events)


@pytest.mark.parametrize("during", ["setup", "job"])
def test_an_interrupt_ends_what_is_running_and_then_tears_down(project, any_device, sweep, during):
    pid = "/data/local/tmp/pid" if any_device.kind == "android" else "~/pid"
    endless = f"sleep 301 & echo $! >{pid}; wait"
    teardown = f"[ -s {pid} ] && ! kill -0 $(cat {pid}) && {note(any_device, 'teardown')}"
    setup = endless if during == "setup" else "true"
    project.describe({"job": {"command": endless}}, kept(any_device, setup=setup, teardown=teardown))
    run = sweep().until(lambda: "sleep 301" in any_device.processes())
    run.process.send_signal(signal.SIGINT)
    assert (run.results(130), diary(any_device), leases_on(any_device)) == ([], ["teardown"], [])


def test_an_interrupt_waits_for_a_slow_teardown_even_if_the_runner_is_held_up(project, dropbear, monkeypatch):
    monkeypatch.setattr(running, "STOP_WAIT_S", 0.2)
    project.describe({"job": noted("job")}, kept(dropbear, teardown=f"sleep 2; {note(dropbear, 'teardown')}"))
    built = threading.Event()

    def build_for_ever(_job):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        built.wait(60)

    monkeypatch.setattr("orchestrator.sweep.job.trial.judge", build_for_ever)
    try:
        with pytest.raises(KeyboardInterrupt):
            orchestrator.run(inventory=project.folder / "lab.yaml")
        assert diary(dropbear) == ["setup", "teardown"]
    finally:
        built.set()


@pytest.mark.parametrize(("fault", "setups"), [("reboot", 2), ("cut_links", 1)])
def test_setup_runs_again_after_a_reboot_but_not_after_a_dropped_link(project, any_device, sweep, fault, setups):
    project.describe({"a": held("a"), "b": noted("b")}, kept(any_device))
    run = sweep().until(lambda: started(any_device))
    getattr(any_device, fault)()
    run.until_it_says("connecting again")
    let_go(any_device)
    assert (codes(run.results()), diary(any_device)) == (["ok", "ok"], ["setup"] * setups + ["teardown"])


def test_a_resumed_run_does_not_set_up_beside_its_job_and_still_tears_down(project, dropbear, sweep):
    project.describe({"job": held("job")}, kept(dropbear))
    sweep().until(lambda: started(dropbear)).kill()
    resumed = sweep("--resume", "latest").until_it_says("adopting")
    let_go(dropbear)
    assert (codes(resumed.results()), diary(dropbear)) == (["ok"], ["setup", "teardown"])


def test_a_run_that_never_got_the_lease_tears_nothing_down(project, dropbear):
    project.describe({"job": noted("job")}, kept(dropbear))
    with orchestrator.connect("dropbear", inventory=project.folder / "lab.yaml"):
        (result,) = orchestrator.run(inventory=project.folder / "lab.yaml", wait=0).results
    assert (result.error.code, diary(dropbear)) == ("busy", [])


def test_a_teardown_that_cannot_run_is_reported(project, dropbear, sweep):
    project.describe({"job": held("job")}, kept(dropbear, reconnect=0))
    run = sweep().until(lambda: started(dropbear))
    dropbear.stop()
    eventually(lambda: run.ended)
    assert "its teardown did not finish" in run.said

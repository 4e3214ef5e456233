"""Runs that are killed, interrupted or failed, and then taken up again."""

import os
import signal
import sys
from pathlib import Path

import pytest

import orchestrator
from orchestrator.devices.remote.job_folder import JobFolder
from orchestrator.errors import DeviceError
from orchestrator.results.store import Store
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.device.cooling import Cooling
from orchestrator.sweep.planning.planners import plan_resume
from orchestrator.sweep.planning.resume import require_same_inputs
from tests.faults.support import HOLD, assert_tidy, codes, held, jobs_on, leases_on, let_go, noted, started
from tests.support import doubling_model


def test_after_kill_9_finished_jobs_are_kept_and_the_running_one_is_adopted(project, sweep, android):
    project.describe({"a": noted("a"), "b": held("b"), "c": noted("c")}, android)
    first = sweep().until(lambda: "b" in started(android))
    refused = project.orch("run", "--resume", "latest")
    assert (refused.returncode, "is still running" in refused.stderr) == (2, True)
    first.kill()

    second = sweep("--resume", "latest", "--wait", "0").until_it_says("adopting")
    (lease,) = leases_on(android)
    assert f'"pid": {second.process.pid}' in (lease / "holder").read_text()  # or others would take it for dead
    let_go(android)
    results = second.results()
    assert (codes(results), started(android)) == (["ok"] * 3, ["a", "b", "c"])
    assert Path(results[1]["artifacts"], "launch-1/stdout.log").read_text() == "b is done\n"
    assert [run.state for run in orchestrator.list_runs()] == ["finished"]
    assert_tidy(android)


@pytest.mark.parametrize("step", ["has_begun", "read_sensors"])
def test_a_link_that_drops_during_the_adoption_doubles_no_job(project, sweep, dropbear, monkeypatch, step):
    project.describe({"a": held("a")}, dropbear)
    sweep().until(lambda: started(dropbear)).kill()
    let_go(dropbear)

    def drop_once(_folder):
        patch.undo()
        raise DeviceError("unreachable", "the link dropped", "")

    with monkeypatch.context() as patch:
        patch.setattr(JobFolder, step, drop_once)
        patch.setattr(Cooling, "wait", lambda _cooling, folder, *_: folder.read_sensors())
        (result,) = orchestrator.run(resume="latest").results
    assert (result.status, len(result.attempts), started(dropbear)) == ("ok", 1, ["a"])
    assert_tidy(dropbear)


def test_a_later_launch_of_a_model_is_adopted_and_the_first_ones_outputs_are_judged(project, sweep, openssh):
    script = f'if [ "$ORCH_LAUNCH" ]; then echo $ORCH_LAUNCH >>../../started; [ $ORCH_LAUNCH != 2 ] || {HOLD}; fi'
    python = project.write("python", f'#!/bin/sh\n{script}\nexec {sys.executable} "$@"\n', 0o755)
    job = {"model": doubling_model(project.folder / "m.onnx"), "launches": 2, "repeats": 2}
    project.describe({"onnx": job}, {"board": {**openssh.entry, "python": python}})
    sweep().until(lambda: "2" in started(openssh)).kill()
    let_go(openssh)
    (result,) = sweep("--resume", "latest").results()
    assert (started(openssh), len(result["launches"]), result["verdict"]["accuracy"]) == (["1", "2"], 2, "match")


def test_a_launch_whose_files_a_power_loss_emptied_is_not_mistaken_for_the_next(project, sweep, dropbear):
    job = noted("$ORCH_LAUNCH", f"echo $ORCH_LAUNCH; [ $ORCH_LAUNCH = 1 ] || {HOLD}")
    project.describe({"a": {**job, "launches": 2}}, dropbear)
    sweep().until(lambda: "2" in started(dropbear)).kill()
    for file in Path(os.environ["ORCH_STORE"]).glob("runs/*/*/launch-1/*"):
        file.write_bytes(b"")
    let_go(dropbear)
    (result,) = sweep("--resume", "latest").results()
    assert [Path(result["artifacts"], f"launch-{n}/stdout.log").read_text() for n in (1, 2)] == ["1\n", "2\n"]


def test_a_job_that_cannot_be_adopted_is_stopped_before_another_starts(project, sweep, dropbear):
    project.describe({"a": held("a")}, dropbear)
    sweep().until(lambda: started(dropbear)).kill()
    (note,) = Path(os.environ["ORCH_STORE"]).glob("runs/*/*/.in-progress")
    note.write_bytes(b"")
    resumed = sweep("--resume", "latest").until(lambda: len(started(dropbear)) == 2)
    assert len(jobs_on(dropbear)) == 1
    let_go(dropbear)
    assert codes(resumed.results()) == ["ok"]


@pytest.mark.slow
def test_changed_inputs_are_named(project):
    data = project.write("data", "one")
    jobs = {"a": {"command": "true", "files": ["data"]}, "b": {"command": "true"}, "same": {"command": "true"}}
    project.run(jobs)
    data.write_text("two")
    project.describe(jobs | {"b": {"command": "false"}}, {"here": {"url": "local://", "env": {"X": "1"}}})
    done = project.orch("run", "--resume", "latest")
    changed = [line.strip() for line in done.stderr.splitlines() if line.endswith("has changed")]
    assert (done.returncode, changed) == (2, [f"{name} has changed" for name in ("device 'here'", "job 'b'", data)])


def test_sigterm_stops_the_job_restores_clocks_and_releases_the_lease(project, sweep, android):
    governor = android.sys / "devices/system/cpu/cpufreq/policy0/scaling_governor"
    governor.parent.mkdir(parents=True)
    governor.write_text("schedutil\n")
    project.describe({"a": noted("a"), "b": {**held("b"), "lock_clocks": True}}, android)
    run = sweep().until(lambda: "b" in started(android))
    assert governor.read_text() == "performance\n"
    run.process.send_signal(signal.SIGTERM)
    assert codes(run.results(130)) == ["ok"]
    assert governor.read_text() == "schedutil\n"
    assert_tidy(android)

    let_go(android)
    assert codes(sweep("--resume", "latest").results()) == ["ok", "ok"]
    assert started(android) == ["a", "b", "b"]


def test_only_the_failed_jobs_are_rerun(project, sweep, dropbear):
    flaky = {**noted("n$ORCH_OPT_N", "[ $ORCH_OPT_N = 1 ] || [ -e ../../go ]"), "matrix": {"n": [1, 2]}}
    project.run({"flaky": flaky, "fine": noted("fine")}, dropbear)
    let_go(dropbear)
    (result,) = sweep("--rerun-failed", "latest").results()
    assert (result["params"], started(dropbear)) == ({"n": 2}, ["n1", "n2", "fine", "n2"])
    nothing = project.orch("run", "--rerun-failed", "latest")
    assert (nothing.returncode, "no job that failed" in nothing.stderr) == (2, True)


def test_a_key_that_a_later_release_adds_does_not_refuse_a_run(project, monkeypatch):
    class Renamed(JobSpec):
        added_later: int = 0

    project.run({"a": {"command": "true", "thermal": {"hot": 150}}})
    monkeypatch.setattr("orchestrator.spec.playbook.JobSpec", Renamed)
    with Store() as store:
        plan = plan_resume(store, "latest", None, None)
        assert isinstance(plan.tasks[0].job.spec, Renamed)
        require_same_inputs(plan, store.plan_of(plan.resumes), plan.resumes)

"""The host works on other jobs during a launch, unless the launch is its own. Each test goes by the order of events."""

import logging
import sys
import threading
from pathlib import Path

import pytest

import orchestrator
from orchestrator.host.cores import CORES
from orchestrator.host.threads import in_threads
from orchestrator.results.store import Store
from orchestrator.sweep.job.ahead import Ahead
from orchestrator.sweep.verdicts import accuracy
from tests.faults.support import assert_tidy, held, jobs_on, let_go, noted, started
from tests.support import doubling_model, eventually, workdir_of

MODEL = {"model": "m.onnx", "launches": 1, "repeats": 1, "warmup": 0}
EDIT = """
import os, time

def edit(model, folder, wait_for=".", fail=False):
    log = folder + "/log"  # If the step named this file, its content would be part of the build's key.
    print("build", file=open(log, "a"), flush=True)
    while not os.path.exists(wait_for):
        time.sleep(0.02)
    assert not fail, "no such layer"
    model.doc_string = log
    print("built", file=open(log, "a"), flush=True)
"""


class Sweep:
    """A run in another thread, and a file in which builds and local jobs note what they do."""

    def __init__(self, project, board):
        self._project = project
        self.board = {**board.entry, "python": sys.executable}
        self.log = project.write("log", "")
        self.events = []
        doubling_model(project.folder / "m.onnx")
        project.write("edit.py", EDIT)

    def built(self, **arguments):
        step = {"function": "edit.py:edit", "arguments": {"folder": str(self.log.parent), **arguments}}
        return {**MODEL, "check": False, "prepare": [{"python": step}]}

    def start(self, jobs, **devices):
        self._project.describe(jobs, {"board": self.board, **devices})
        inventory = self._project.folder / "lab.yaml"
        (self._run,) = in_threads([lambda: orchestrator.run(inventory=inventory, progress=self.events.append)])

    def noted(self):
        return self.log.read_text().split()

    def told(self, *kinds):
        return [f"{event.job}: {event.text}" for event in self.events if event.kind in kinds]

    def results(self):
        return self._run.result(120).results


@pytest.fixture
def sweep(project, openssh):
    return Sweep(project, openssh)


@pytest.fixture
def ahead_has_ended(monkeypatch):
    ended = threading.Event()
    work = Ahead._work
    monkeypatch.setattr(Ahead, "_work", lambda self: (work(self), ended.set()))
    return ended


@pytest.fixture
def slow_reference(monkeypatch, openssh):
    """The reference is off by one, and comes only once the job after its own has started."""

    def reference(model, inputs, toolchains):
        eventually(lambda: started(openssh))
        return [inputs[0].array() * 2 + 1]

    monkeypatch.setattr(accuracy, "reference_outputs", reference)


def test_the_next_job_is_built_during_a_launch_and_the_device_is_left_alone(sweep, openssh, ahead_has_ended, caplog):
    caplog.set_level(logging.DEBUG, "orch.commands")
    go = sweep.log.with_name("go")
    sweep.start({"first": held("first"), "second": sweep.built(wait_for=str(go))})
    eventually(lambda: started(openssh) and sweep.noted())
    commands, cached = len(caplog.records), set((workdir_of(openssh) / "cache").iterdir())
    go.touch()
    assert ahead_has_ended.wait(60)
    assert (len(caplog.records), set((workdir_of(openssh) / "cache").iterdir())) == (commands, cached)
    assert (sweep.noted(), len(jobs_on(openssh))) == (["build", "built"], 1)

    let_go(openssh)
    first, second = sweep.results()
    assert (first.error, second.error, sweep.noted()) == (None, None, ["build", "built"])
    assert [(step.step, step.cached) for step in second.build] == [("python", False)]
    assert sweep.told("step", "finished")[3:6] == ["first: ok", "second: preparing: python", "second: syncing"]


def test_a_build_that_failed_ahead_fails_its_own_job_with_its_log(sweep, openssh, ahead_has_ended):
    sweep.start({"first": held("first"), "second": sweep.built(fail=True)})
    assert ahead_has_ended.wait(60)
    eventually(lambda: started(openssh))
    let_go(openssh)
    first, second = sweep.results()
    assert (first.error, second.error.code, sweep.noted()) == (None, "build-failed", ["build"])
    assert "no such layer" in Path(second.artifacts, "python.log").read_text()


def test_a_job_is_judged_during_the_next_and_still_finishes_first(sweep, openssh, slow_reference):
    sweep.start({"model": MODEL, "next": noted("next")})
    model, after = sweep.results()
    assert (model.error.code, model.verdict.accuracy, after.error) == ("wrong-output", "mismatch", None)
    assert sweep.told("finished") == ["model: failed (wrong-output)", "next: ok"]
    assert Path(model.artifacts, "reference-0.npy").exists()
    assert_tidy(openssh)


def test_a_host_that_fails_to_store_the_last_job_stops_the_run(sweep, openssh, slow_reference, monkeypatch):
    def add(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(Store, "add", add)
    sweep.start({"model": MODEL, "next": noted("next"), "never": noted("never")})
    with pytest.raises(orchestrator.OrchError, match="the host failed: No space"):
        sweep.results()
    assert started(openssh) == ["next"]


def test_local_is_never_timed_beside_another_devices_build(sweep, openssh, project):
    def local_job(name):
        note = f">>{sweep.log}"
        until = f"until [ -e {project.folder}/end-{name} ]; do sleep 0.05; done"
        return {"command": f"echo launch {note}; {until}; echo launched {note}", "devices": ["here"]}

    on_board = {"devices": ["board"]}
    sweep.start(
        {
            "a": local_job("a"),
            "b": local_job("b"),
            "first": held("first") | on_board,
            "second": noted("second") | on_board,
            "built": sweep.built(wait_for=str(project.folder / "end-build")) | on_board,
        },
        here={"url": "local://"},
    )
    eventually(lambda: sweep.noted() and started(openssh))
    let_go(openssh)
    # The board goes on with what needs no build, and then its build waits.
    eventually(lambda: "built: preparing: python" in sweep.told("step") and (CORES._work > 1 or sweep.noted()[1:]))
    project.write("end-a", "")
    eventually(lambda: "b: waiting: the host is working for another device" in sweep.told("step") or sweep.noted()[3:])
    project.write("end-b", "")
    project.write("end-build", "")
    assert [result.error for result in sweep.results()] == [None] * 5
    assert sweep.noted() == ["launch", "launched", "build", "built", "launch", "launched"]


def test_a_wait_for_the_hosts_cores_is_told_once(sweep, monkeypatch):
    refusals = [False] * 3
    begin_launch = CORES._begin_launch
    monkeypatch.setattr(CORES, "_begin_launch", lambda: refusals.pop() if refusals else begin_launch())
    sweep.start({"a": {"command": "true", "devices": ["here"]}}, here={"url": "local://"})
    assert [result.error for result in sweep.results()] == [None]
    assert sweep.told("step").count("a: waiting: the host is working for another device") == 1

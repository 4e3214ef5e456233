"""`playbooks/nightly.sh`, night after night."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import orchestrator

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[1] / "playbooks/nightly.sh"


class Nights:
    """A job fails as often as it has been told to, and `timed` sleeps for as long as it has."""

    def __init__(self, project):
        self.project = project
        self.describe("a")

    def describe(self, *names):
        self.project.describe({name: self.job(name) for name in names})

    def job(self, name):
        if name == "timed":
            return {"command": f"sleep $(cat {self.project.write('seconds', '0.1')})", "launches": 3}
        failures = self.fail(name, 0)
        return {"command": f"left=$(cat {failures}); echo $((left - 1)) >{failures}; [ $left -le 0 ]"}

    def fail(self, name, times):
        return self.project.write(f"{name}.failures", str(times))

    def last_night(self):
        return orchestrator.run(self.project.folder / "book.yaml", inventory=self.project.folder / "lab.yaml")

    def tonight(self, *more):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        argv = [SCRIPT, "book.yaml", "lab.yaml", *more]
        self.done = subprocess.run(
            argv, cwd=self.project.folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
        )
        assert "Traceback" not in self.done.stderr, self.done.stderr
        return self.done.returncode


@pytest.fixture
def nights(project):
    return Nights(project)


def failures_by_run():
    return [run.failed for run in reversed(orchestrator.list_runs())]


def test_a_clean_night_passes_and_is_compared_with_its_own_playbooks_last(nights, project):
    own = nights.last_night()
    orchestrator.run(project.write("other.yaml", {"jobs": {"a": {"command": "false"}}}), inventory=own.inventory)
    assert (nights.tonight(), failures_by_run()) == (0, [0, 1, 0])
    assert own.run_id in nights.done.stdout


def test_a_flaky_night_passes_on_the_rerun(nights):
    """`a` fails the try that confirms a regression too. `new` is in no baseline, which a rerun alone would mind."""
    nights.last_night()
    nights.describe("a", "new")
    nights.fail("a", 2)
    nights.fail("new", 1)
    assert (nights.tonight(), failures_by_run()) == (0, [0, 2, 0])


def test_a_job_that_fails_its_rerun_fails_the_night(nights):
    nights.last_night()
    nights.fail("a", 99)
    assert (nights.tonight(), failures_by_run()) == (1, [0, 1, 1])


def test_a_regression_is_not_hidden_by_a_rerun_that_passes(nights):
    nights.describe("timed", "a")
    nights.last_night()
    nights.project.write("seconds", "0.6")
    nights.fail("a", 2)
    assert (nights.tonight(), failures_by_run()) == (3, [0, 1, 0])


def test_another_playbooks_run_is_not_what_is_rerun(nights, project):
    """The other playbook starts during tonight's sweep, so it is `latest`. It finds the device busy, and is flaky."""
    project.write("other.yaml", {"jobs": {"other": {"command": "true"}}})
    other = f"ORCH_STORE={os.environ['ORCH_STORE']} {' '.join(project.argv('run', 'other.yaml', '-i', 'lab.yaml'))}"
    project.describe({"a": {"command": f"cd {project.folder}; mkdir once && {other} --wait 0; exit 1"}})
    assert nights.tonight() == 1
    runs = [(Path(run.playbook).name, run.failed) for run in reversed(orchestrator.list_runs())]
    assert runs == [("book.yaml", 1), ("other.yaml", 1), ("book.yaml", 1)]


def test_a_rerun_with_nothing_to_do_does_not_pass_the_night(nights, project):
    project.write("edited.yaml", {"jobs": {"b": {"command": "true"}}})
    project.describe({"a": {"command": f"cd {project.folder}; cp edited.yaml book.yaml; exit 1"}})
    assert (nights.tonight(), failures_by_run()) == (2, [1])


def test_a_baseline_that_shares_no_job_does_not_pass_the_night(nights):
    orchestrator.set_baseline("release", nights.last_night())
    nights.describe("b")
    assert (nights.tonight("release"), failures_by_run()) == (2, [0, 0])

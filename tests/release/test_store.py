"""A store that the release wrote, in which one run finished and a later one was interrupted."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import orchestrator
from tests.release.released import FIXTURES

pytestmark = pytest.mark.slow


@pytest.fixture
def runs(project, monkeypatch):
    """The ids of the finished run and of the interrupted one."""
    shutil.copytree(FIXTURES / "project", project.folder, symlinks=True, dirs_exist_ok=True)
    monkeypatch.setenv("ORCH_STORE", str(project.folder / "store"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    return [run.run_id for run in reversed(orchestrator.list_runs())]


def holds(whole, part):
    """Later releases may add fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_it_opens_whole(project, runs):
    with closing(sqlite3.connect(f"{(FIXTURES / 'project/store/orch.db').as_uri()}?immutable=1", uri=True)) as db:
        written = [json.loads(row[0]) for row in db.execute("SELECT document FROM results ORDER BY rowid")]
    read = [result for run in runs for result in json.loads(project.orch("show", run, "--json").stdout)["results"]]
    assert [result["job"] for result in read] == ["net", "tool", "broken", "first"]
    for before, now in zip(written, read, strict=True):
        assert holds(now, {**before, "artifacts": str(project.folder / "store" / before["artifacts"])})
    assert Path(read[1]["artifacts"], "out.txt").read_text() == "hello 7\n"
    assert "boom" in project.orch("report", runs[0], "--format", "md").stdout


def test_reading_leaves_it_as_it_was_and_only_a_new_run_raises_its_format(project, runs):
    database = project.folder / "store/orch.db"
    before = [orchestrator.load_run(run) for run in runs]
    assert database.read_bytes() == (FIXTURES / "project/store/orch.db").read_bytes()
    project.ok({"command": "true"})
    with closing(sqlite3.connect(database)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
    assert [orchestrator.load_run(run) for run in runs] == before


@pytest.mark.parametrize(
    ("job", "status", "said"), [("net", 0, '"samples_ms"'), ("tool", 0, "hello 7"), ("broken", 1, "boom")]
)
def test_its_jobs_replay_from_the_store_alone(project, runs, job, status, said):
    shutil.rmtree(project.folder / "tool")
    (project.folder / "net.onnx").unlink()
    done = project.orch("replay", runs[0], job, "--inventory", "lab.yaml")
    assert (done.returncode, said in done.stdout) == (status, True), done.stderr


def test_cleaning_keeps_the_files_that_its_runs_need(project, runs):
    kept = sorted((project.folder / "store/files").iterdir())
    assert project.orch("clean", "--keep", "2").returncode == 0
    assert sorted((project.folder / "store/files").iterdir()) == kept != []


def test_its_runs_serve_as_baselines_and_as_history(project, runs):
    run = json.loads(project.orch("run", "--baseline", runs[0], "--json").stdout)
    net, tool, broken = run["comparison"]["differences"]
    assert (net["params"], net["change"] is not None, broken["outcome"]) == ({"threads": 1}, True, "still-failing")
    assert [change for change in net["changed"] + tool["changed"] if change.startswith(("model", "input", "kit"))] == []
    histories = json.loads(project.orch("history", "--json").stdout)["histories"]
    found = {history["job"]: [point["run_id"] for point in history["points"]] for history in histories}
    assert found == {job: [runs[0], run["run_id"]] for job in ("net", "tool")}


def test_its_interrupted_run_resumes(project, runs):
    before = orchestrator.load_run(runs[1]).results
    assert project.orch("run", "long.yaml", "--inventory", "lab.yaml", "--resume", runs[1]).returncode == 0
    run = orchestrator.load_run(runs[1])
    assert (run.state, run.results[:1]) == ("finished", before)
    assert [(result.job, len(result.launches)) for result in run.results] == [("first", 1), ("held", 1), ("last", 2)]


def test_its_interrupted_run_is_refused_once_a_job_has_changed(project, runs):
    project.write("long.yaml", (project.folder / "long.yaml").read_text().replace("150", "140"))
    done = project.orch("run", "long.yaml", "--inventory", "lab.yaml", "--resume", runs[1])
    assert (done.returncode, done.stderr.count("has changed"), "job 'last'" in done.stderr) == (2, 1, True)


def test_a_recipe_from_a_later_release_asks_for_an_upgrade(project, runs):
    (recipe,) = project.folder.glob("store/runs/*/*-tool/.recipe.json")
    recipe.write_text(json.dumps({"format": 99}))
    for command in (["replay", runs[0], "tool"], ["clean", "--keep", "2"]):
        done = project.orch(*command)
        assert (done.returncode, "Upgrade orch" in done.stderr) == (2, True)

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import orchestrator
from orchestrator.results.store import DATABASE, Store
from tests.support import eventually, stdout_of


def test_a_result_is_committed_before_the_next_job_ends(project):
    project.describe({"first": {"command": "true"}, "second": {"command": "sleep 3"}})
    process = project.start("run")
    eventually(lambda: any(run.ok for run in orchestrator.list_runs()))
    process.kill()
    process.communicate()
    run = orchestrator.load_run()
    assert (run.state, run.planned, [result.job for result in run.results]) == ("unfinished", 2, ["first"])


def test_a_moved_store_still_finds_its_artefacts_and_names_stay_text(project):
    name = "../x'); DROP TABLE results; --"
    project.run({name: {"command": "echo kept"}})
    shutil.move(os.environ["ORCH_STORE"], project.folder / "moved")
    (result,) = orchestrator.load_run(store=project.folder / "moved").results
    assert (result.job, stdout_of(result)) == (name, "kept\n")


def test_a_run_is_found_by_a_unique_prefix_only(tmp_path):
    with Store(tmp_path, create=True) as store:
        first, second = store.begin_run(0, None, None), store.begin_run(0, None, None)
        assert store.load(first[:-1]).run_id == first
        assert store.load("latest").run_id == second
        for reference, problem in {first[:2]: "several runs", "%": "no run"}.items():
            with pytest.raises(orchestrator.InputError, match=problem):
                store.load(reference)


def test_reading_creates_nothing(tmp_path):
    assert orchestrator.list_runs(store=tmp_path / "none") == []
    assert not (tmp_path / "none").exists()


def test_a_newer_or_damaged_store_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as db:
        db.execute("PRAGMA user_version = 999")
    with pytest.raises(orchestrator.InputError, match="Upgrade orch"):
        Store(tmp_path, create=True)
    (tmp_path / DATABASE).write_text("junk" * 100)
    with pytest.raises(orchestrator.InputError, match="cannot open"):
        Store(tmp_path, create=True)
    assert (tmp_path / DATABASE).read_text() == "junk" * 100

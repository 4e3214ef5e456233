import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import orchestrator
from orchestrator.host.threads import in_threads
from orchestrator.results.store import DATABASE, Store
from orchestrator.results.types import Result
from tests.support import eventually, stdout_of


@pytest.mark.slow
def test_a_result_is_committed_before_the_next_job_ends(project):
    project.describe({"first": {"command": "true"}, "second": {"command": "sleep 3"}})
    process = project.start("run")
    eventually(lambda: any(run.ok for run in orchestrator.list_runs()))
    process.kill()
    process.communicate()
    run = orchestrator.load_run()
    assert (run.state, run.planned, [result.job for result in run.results]) == ("unfinished", 2, ["first"])


@pytest.mark.parametrize("positions", [[0, 1, 2, 3], [0, 0]])
def test_results_that_wait_together_share_a_commit(tmp_path, positions):
    result = Result(device="board", job="job", params={}, runtime="command", artifacts=str(tmp_path))
    with Store(tmp_path, create=True) as store:
        run_id = store.begin_run(len(positions), None, None)
        statements = []
        store._db.set_trace_callback(statements.append)
        with store._lock:
            adding = in_threads(partial(store.add, run_id, position, result) for position in positions)
            eventually(lambda: len(store._unwritten) == len(positions))
        stored = [position for position, one in zip(positions, adding, strict=True) if not one.exception()]
        assert stored == sorted(store.positions(run_id)) == sorted(set(positions))
        assert statements.count("COMMIT") == 1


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


def change(statement):
    with closing(sqlite3.connect(Path(os.environ["ORCH_STORE"], DATABASE))) as db, db:
        db.execute(statement)


@pytest.mark.parametrize("document", ["''", "'{\"device\": 1}'", "substr(document, 1, 99)", "CAST(x'7bff' AS TEXT)"])
@pytest.mark.slow
def test_a_damaged_result_costs_no_other_and_is_no_baseline(project, document):
    _, whole = project.run({"hurt": {"command": "true"}, "whole": {"command": "true"}})
    change(f"UPDATE results SET document = {document} WHERE job = 'hurt'")
    damaged = orchestrator.load_run()
    hurt = damaged.results[0]
    assert (hurt.job, hurt.status, hurt.error.code, damaged.results[1]) == ("hurt", "failed", "damaged-result", whole)
    assert all("damaged-result" in orchestrator.report(format=format) for format in ("csv", "junit", "md"))
    assert damaged.run_id in orchestrator.report(format="html")
    again = orchestrator.run(rerun_failed=damaged, baseline=damaged.run_id)
    assert [(one.job, one.outcome) for one in again.comparison.differences] == [("hurt", "added"), ("whole", "missing")]


@pytest.mark.parametrize(
    "statement", ["UPDATE plans SET document = '{'", "DELETE FROM plans", "UPDATE runs SET state = 'fin'"]
)
def test_a_damaged_run_is_called_damaged(project, statement):
    project.ok({"command": "true"})
    change(statement)
    with pytest.raises(orchestrator.OrchError, match=r"is damaged: .*\n.*backup"):
        orchestrator.run(resume="latest")


def test_a_damaged_file_is_called_damaged(tmp_path):
    with Store(tmp_path, create=True) as store:
        store.begin_run(0, None, None)
    content = (tmp_path / DATABASE).read_bytes()
    (tmp_path / DATABASE).write_bytes(content[:2048] + content[2048:].replace(b"\x0d\0\0\0\x01", b"\xff" * 5))
    with pytest.raises(orchestrator.OrchError, match="is damaged"):
        orchestrator.list_runs(store=tmp_path)

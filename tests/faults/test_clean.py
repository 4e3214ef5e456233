"""`orch clean`."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import orchestrator
from orchestrator.host import cache as hostcache
from orchestrator.results.store import Store
from tests.faults.support import assert_tidy, codes, held, leases_on, let_go, started
from tests.support import eventually, workdir_of

pytestmark = pytest.mark.slow

KEY = hostcache.key_of("a build")


def clean(project, *args, status=0):
    done = project.orch("clean", "--json", *args)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def stored_runs():
    return [run.run_id for run in orchestrator.list_runs()]


@pytest.fixture
def cache(project, monkeypatch):
    monkeypatch.setenv("ORCH_CACHE", str(project.folder / "cache"))
    for name in (f"builds/{KEY}/request.json", "toolchains/torch/python", "not-orchs/file"):
        project.write(f"cache/{name}", "12345")
    return project.folder / "cache"


def test_with_no_choice_only_the_hosts_cache_goes(project, cache):
    result = project.ok({"command": "true"})
    assert "would free 5 B" in project.orch("clean", "--dry-run").stdout
    assert clean(project)["bytes"] == 5
    assert sorted(path.name for path in cache.glob("[!.]*")) == ["not-orchs", "toolchains"]
    assert (len(stored_runs()), Path(result.artifacts).is_dir()) == (1, True)


def test_a_cache_that_is_in_use_stays(project, cache):
    hostcache.cached("builds", KEY, print)
    assert codes(clean(project, status=1)["cleaned"]) == ["busy"]
    assert (cache / "builds" / KEY).exists()


def test_runs_go_by_age_and_count_but_never_while_running(project, cache):
    results = [project.ok({"command": "echo a log"}) for _ in range(4)]
    newest, third, second, oldest = stored_runs()
    with closing(sqlite3.connect(Path(os.environ["ORCH_STORE"], "orch.db"))) as db, db:
        db.execute("UPDATE runs SET started_at = '2020-01-01T00:00:00Z' WHERE run_id != ?", (newest,))

    planned = clean(project, "--older-than", "30d", "--dry-run")["cleaned"]
    assert [(one["name"], one["bytes"] > 0) for one in planned] == [(third, True), (second, True), (oldest, True)]
    with Store() as store, store.running(second):
        assert codes(clean(project, "--older-than", "30d", "--keep", "2", status=1)["cleaned"]) == ["busy", "ok"]
    assert stored_runs() == [newest, third, second]
    assert [Path(result.artifacts).exists() for result in results] == [False, True, True, True]
    assert (cache / "builds").exists()


def test_files_kept_for_replay_go_with_the_last_run_that_used_them(project):
    shared = project.write("shared", "shared")
    for text in ("old", "new"):
        project.ok({"command": "true", "files": [shared, project.write("own", text)]})
    with Store() as store:
        with store.running(stored_runs()[0]):
            assert [one["kind"] for one in clean(project, "--keep", "1", "--dry-run")["cleaned"]] == ["run"]
        assert clean(project, "--keep", "1")["cleaned"][-1]["bytes"] == len("old")
        assert sorted(file.read_text() for file in store.kept_files.iterdir()) == ["new", "shared"]


def test_a_device_is_cleaned_once_nobody_holds_it(project, sweep, android):
    project.describe({"a": {**held("a"), "files": [project.write("data", bytes(100_000))]}}, android)
    run = sweep().until(lambda: started(android))
    assert codes(clean(project, "--inventory", "lab.yaml", status=1)["cleaned"]) == ["busy"]
    run.kill()
    let_go(android)
    eventually(lambda: not (leases_on(android)[0] / "running").exists())

    planned = clean(project, "--inventory", "lab.yaml", "--dry-run")["bytes"]
    assert 100_000 < planned <= clean(project, "--inventory", "lab.yaml")["bytes"]
    assert (list((workdir_of(android) / "cache").iterdir()), len(stored_runs())) == ([], 1)
    assert_tidy(android)


@pytest.mark.parametrize(
    "args", [["--older-than", "30"], ["--older-than", "soon"], ["--device", "phone"]], ids=" ".join
)
def test_bad_input_has_a_fix(project, args):
    assert clean(project, *args, status=2)["error"]["fix"]

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

import orchestrator
from orchestrator.results.baselines import Subject, find_baseline
from orchestrator.results.store import Store
from orchestrator.results.tunings import mark_as_tuning
from tests.reports.samples import failed, timed

LAB = {"devices": {"here": "local://"}}


def stored(*results, playbook="/lab/nightly.yaml", state="finished", **record):
    with Store(create=True) as store:
        run_id = store.begin_run(len(results), None, playbook and Path(playbook), record)
        for position, result in enumerate(results):
            result.artifacts = str(store.artifact_folder(run_id, position, result.device, result.job))
            store.add(run_id, position, result)
        store.end_run(run_id, state)
    return run_id


def rerun(parent, *results):
    return stored(*results, only=[one.identity for one in results], rerun_of=parent)


def baseline(reference="latest", judged=None):
    with Store() as store:
        return find_baseline(store, reference, Subject("/lab/nightly.yaml", [], judged))


def test_latest_is_the_newest_finished_run_of_the_same_playbook():
    stored(timed())
    wanted = stored(timed())
    stored(timed(), state="interrupted")
    stored(timed(), playbook="/lab/other.yaml")
    stored(timed(), playbook=None)
    assert baseline().run_id == wanted


def test_a_tuning_and_a_bench_of_one_model_are_not_each_others_latest():
    bench = stored(timed(), playbook=None)
    tuning = stored(timed(), playbook=None)
    with Store() as store:
        mark_as_tuning(store.run_folder(tuning))
        assert find_baseline(store, "latest", Subject(None, ["net"], None)).run_id == bench
        assert find_baseline(store, "latest", Subject.of(store.load(tuning))) is None


def test_reruns_are_folded_in_and_keep_their_own_folders():
    older = stored(failed(job="a"))
    night = stored(timed(), failed(job="a"), failed(job="b"))
    first = rerun(night, timed(job="a", ms=2), failed(job="b"))
    second = rerun(first, timed(job="b", ms=3))
    rerun(older, timed(job="a", ms=99))
    base = baseline()
    assert (base.run_id, [round(one.latency_ms.avg) for one in base.results]) == (night, [10, 2, 3])
    assert [Path(one.artifacts).parent.name for one in base.results] == [night, first, second]
    assert [one.status for one in baseline(night).results] == ["ok", "failed", "failed"]
    assert baseline(judged=second).run_id == older


@pytest.mark.parametrize("as_released", [False, True])
@pytest.mark.slow
def test_a_real_rerun_does_not_hide_the_other_jobs_from_the_next_night(project, as_released):
    steady, flaky = project.folder / "steady", project.folder / "flaky"
    project.describe({"steady": {"command": f"test ! -e {steady}"}, "flaky": {"command": f"test -e {flaky}"}})
    first = project.orch("run", "--baseline", "latest")
    assert (first.returncode, "there is no baseline yet" in first.stderr) == (1, True)
    flaky.touch()
    again = project.orch("run", "--rerun-failed", "latest", "--baseline", "latest")
    assert (again.returncode, "there is no baseline yet" in again.stderr) == (0, True)
    if as_released:
        with Store() as store, closing(sqlite3.connect(store.folder / "orch.db")) as db, db:
            db.execute("UPDATE plans SET document = json_remove(document, '$.rerun_of')")
    steady.touch()
    flaky.unlink()
    second = project.orch("run", "--baseline", "latest")
    assert (second.returncode, "2 regression; 2 jobs compared" in second.stdout) == (3, True)
    assert "2 jobs compared: 2 regressed" in orchestrator.report(format="md")


@pytest.mark.slow
def test_a_resumed_run_meets_the_gate_that_it_was_started_with(project):
    broken = project.folder / "broken"
    project.describe({"job": {"command": f"test ! -e {broken}"}})
    base = json.loads(project.orch("run", "--json").stdout)["run_id"]
    broken.touch()
    project.orch("run", "--baseline", "latest", "--threshold", "40%", "--fail-on-drift")
    with Store() as store, closing(sqlite3.connect(store.folder / "orch.db")) as db, db:
        db.execute("DELETE FROM results WHERE run_id != ?", [base])
    resumed = project.orch("run", "--resume", "latest", "--json")
    comparison = json.loads(resumed.stdout)["comparison"]
    assert resumed.returncode == 3
    assert (comparison["base"], comparison["threshold"], comparison["fail_on_drift"]) == (base, 0.4, True)


def test_runs_of_mappings_are_one_playbook_if_they_share_a_job():
    def run(name):
        return orchestrator.run({"jobs": {name: {"command": "true"}}}, inventory=LAB, baseline="latest")

    first, other, second = run("a"), run("b"), run("a")
    assert (first.comparison, other.comparison, second.comparison.base) == (None, None, first.run_id)


@pytest.mark.slow
def test_compare_takes_the_run_before_as_latest_and_says_when_there_is_none(project):
    stored(timed(ms=10))
    alone = project.orch("compare", "latest")
    assert (alone.returncode, "there is no baseline yet" in alone.stderr) == (0, True)
    stored(timed(ms=50), timed(job="extra"))
    done = project.orch("compare", "latest", "--json")
    assert (done.returncode, json.loads(done.stdout)["compared"]) == (3, 1)


@pytest.mark.slow
def test_a_comparison_with_no_matching_job_is_an_error_and_the_run_is_kept(project):
    base = stored(timed())
    project.describe({"job": {"command": "true"}})
    done = project.orch("run", "--baseline", base, "--json")
    assert (done.returncode, json.loads(done.stdout)["comparison"]["compared"]) == (2, 0)
    assert "only the baseline ran 'net' on phone" in done.stderr
    assert [result.status for result in orchestrator.load_run().results] == ["ok"]
    compared = project.orch("compare", base)
    assert (compared.returncode, "0 jobs compared" in compared.stderr) == (2, True)
    assert ElementTree.fromstring(orchestrator.report(format="junit")).get("errors") == "1"
    assert "no job matches the baseline" in orchestrator.report(format="md")


@pytest.mark.slow
def test_a_name_works_as_a_run_and_is_spared_by_clean_until_it_is_removed(project):
    night = stored(timed(), failed(job="a"))
    again = rerun(night, timed(job="a"))
    assert project.orch("baseline", "set", "2.1", "latest").returncode == 0
    listed = json.loads(project.orch("baseline", "list", "--json").stdout)["baselines"]
    assert listed == [{"name": "2.1", "run_id": night, "reruns": [again]}]
    stored(timed(), timed(job="a", ms=50))
    assert orchestrator.load_run("2.1").run_id == night
    assert [one.job for one in orchestrator.compare("2.1").regressions] == ["a"]
    project.orch("clean", "--keep", "0")
    assert [run.run_id for run in orchestrator.list_runs()] == [again, night]
    assert project.orch("baseline", "remove", "2.1").returncode == 0
    project.orch("clean", "--keep", "0")
    assert orchestrator.list_runs() == orchestrator.list_baselines() == []


@pytest.mark.parametrize("name", ["Latest", "2026", "20260102-03", "a/b", "..", ""])
def test_a_name_that_is_ambiguous_or_no_file_name_is_refused(name):
    with pytest.raises(orchestrator.InputError, match="cannot name a baseline"):
        orchestrator.set_baseline(name, stored(timed()))


def test_a_missing_run_or_name_is_explained():
    with pytest.raises(orchestrator.InputError, match="no finished run"):
        orchestrator.set_baseline("good", "latest")
    run_id = orchestrator.set_baseline("good", stored(timed())).run_id
    with pytest.raises(orchestrator.InputError, match="Did you mean 'good'"):
        orchestrator.remove_baseline("god")
    with Store() as store:
        store.forget(run_id)
    with pytest.raises(orchestrator.InputError, match="no longer in"):
        orchestrator.load_run("good")


@pytest.mark.slow
def test_reports_use_the_runs_own_baseline_and_threshold_unless_given_others(project):
    jobs = {"jobs": {"a": {"command": "true"}}}
    base, other = (orchestrator.run(jobs, inventory=LAB).run_id for _ in range(2))
    orchestrator.set_baseline("good", base)
    orchestrator.run(jobs, inventory=LAB, baseline="good", threshold="40%")
    orchestrator.set_baseline("good", other)
    assert f"Against run {base}: 1 job compared" in orchestrator.report(format="html")
    properties = ElementTree.fromstring(orchestrator.report(format="junit")).findall("testsuite/properties/property")
    assert {one.get("name"): one.get("value") for one in properties} == {"baseline": base, "jobs_compared": "1"}
    assert "at 40%" in project.orch("report", "--format", "md").stdout
    assert "at 5%" in project.orch("report", "--format", "md", "--threshold", "5%").stdout
    assert f"Against {other}" in orchestrator.report(format="md", baseline="good")
    assert "outcome" not in orchestrator.report(format="csv")
    project.orch("clean", "--keep", "1")
    done = project.orch("report", "--format", "md")
    assert (done.returncode, "Against" in done.stdout, "baseline is gone" in done.stderr) == (0, False, True)

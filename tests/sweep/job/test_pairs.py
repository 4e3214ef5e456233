"""Launches that take turns: the test that they feed, `orch bench --against`, and a baseline's stored files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import orchestrator
from orchestrator.results.pairs import is_decided, outcome_of
from orchestrator.results.statistics import paired_shift
from orchestrator.results.types import Pairing
from orchestrator.sweep.job.pairs import has_enough
from tests.backends.rknn.support import rknn_bytes
from tests.support import matmul_model

# The machine that runs the tests is busy, so only a change far beyond its noise counts.
QUICK = ["--threads", "1", "--no-check", "--threshold", "100%", "--max-time", "20s"]


def test_the_interval_holds_the_truth_however_often_it_is_looked_at():
    series = np.exp(np.random.default_rng(0).normal(0.1, 0.05, (300, 60))).tolist()
    missed = [
        any(not moved.low <= np.expm1(0.1) <= moved.high for moved in (paired_shift(one[:n]) for n in range(4, 61, 2)))
        for one in series
    ]
    assert 0 < np.mean(missed) <= 0.05


def test_the_interval_ends_where_the_p_value_is_five_percent():
    ratios = [1.1, 1.15, 1.05, 1.12, 1.08, 1.13]
    edge = 1 + paired_shift(ratios).low
    assert paired_shift([ratio / edge for ratio in ratios]).p_slower == pytest.approx(0.05)


@pytest.mark.parametrize(("ratio", "outcome"), [(1, "unchanged"), (1.1, "regression"), (0.9, "improvement")])
def test_pairs_are_added_until_they_decide(ratio, outcome):
    def decide(ratios):
        for count in range(4, 61, 2):
            pairing = Pairing(run_id="", threshold=0.05, base_ms=[1], new_ms=[1], ratios=ratios[:count])
            if is_decided(pairing):
                break
        return outcome_of(pairing, 0.05)

    series = ratio * np.exp(np.random.default_rng(1).normal(0, 0.04, (100, 60)))
    assert [decide(one) for one in series.tolist()].count(outcome) >= 98


@pytest.mark.parametrize("jobs", [1, 200])
@pytest.mark.parametrize(("ratio", "outcome", "most"), [(5, "regression", 8), (1.04, "inconclusive", 4)])
def test_a_spent_budget_is_overrun_only_to_show_a_plain_change(jobs, ratio, outcome, most):
    ratios = [ratio * noise for noise in (1.05, 0.95, 1.02, 0.98) * 15]
    pairings = (
        Pairing(run_id="", threshold=0.05, jobs=jobs, base_ms=[1], new_ms=[1], ratios=ratios[:count])
        for count in range(4, 61, 2)
    )
    last = next(one for one in pairings if has_enough(one, is_late=True))
    assert outcome_of(last, 0.05) == outcome
    assert len(last.ratios) <= most


def test_a_few_stray_launches_do_not_hide_a_change():
    ratios = [1.1, 1.09, 1.11, 1.1, 0.6, 1.12, 1.08, 1.1, 1.7, 1.1, 1.09, 1.11]
    assert outcome_of(Pairing(run_id="", threshold=0.05, base_ms=[1], new_ms=[1], ratios=ratios), 0.05) == "regression"


def test_times_that_a_coarse_clock_made_equal_prove_nothing():
    pairing = Pairing(run_id="", threshold=0.05, base_ms=[20], new_ms=[20], ratios=[1] * 4, resolution_ms=10)
    assert outcome_of(pairing, 0.05) == "inconclusive"


@pytest.mark.slow
def test_a_slower_model_takes_turns_with_the_old_one_and_gives_status_3(project):
    matmul_model(project.folder / "v1/net.onnx", 5)
    matmul_model(project.folder / "v2/net.onnx", 150)
    done = project.orch("bench", "v2/net.onnx", "--against", "v1/net.onnx", "-d", "local://", *QUICK, "--json")
    run = json.loads(done.stdout)
    old, new = run["results"]
    (difference,) = run["comparison"]["differences"]
    assert (done.returncode, old["job"], new["job"]) == (3, "net-old", "net")
    assert (difference["outcome"], difference["paired"], difference["metric"]) == ("regression", True, None)
    assert 1 < difference["low"] < difference["change"] < difference["high"]
    assert len(old["launches"]) == len(new["launches"]) == len(new["pairing"]["ratios"])
    assert "in pairs" in orchestrator.report(format="md")


@pytest.mark.slow
def test_if_one_side_fails_the_other_still_gets_its_result(project):
    good = matmul_model(project.folder / "good.onnx", 5)
    run = orchestrator.bench(
        good,
        against=matmul_model(project.folder / "slow.onnx", 400),
        device="local://",
        threads=1,
        threshold="100%",
        max_time=0,
        budget={"avg_ms": 5},
    )
    assert [(one.job, one.status) for one in run.results] == [("slow", "failed"), ("good", "ok")]
    assert run.comparison.differences[0].reason == "it no longer fails"


@pytest.mark.slow
def test_a_new_model_that_the_device_skips_does_not_pass_the_gate(project):
    matmul_model(project.folder / "old.onnx", 1)
    (project.folder / "new.rknn").write_bytes(rknn_bytes())
    done = project.orch("bench", "new.rknn", "--against", "old.onnx", "-d", "local://", "--launches", "1", "--no-check")
    assert (done.returncode, "skipped one side" in done.stderr) == (2, True)


def test_a_missing_old_model_is_refused_before_anything_runs(project):
    model = matmul_model(project.folder / "m.onnx", 1)
    with pytest.raises(orchestrator.InputError, match=r"gone\.onnx"):
        orchestrator.bench(model, against=project.folder / "gone.onnx", device="local://")


def nights(project, device, first, second):
    """Two runs of a script that logs each launch. The second has the first as its baseline."""

    def night(name, seconds, **keywords):
        project.write("job.sh", f"echo {name} >>../../order; sleep {seconds}")
        return orchestrator.run(inventory=project.folder / "lab.yaml", threshold="100%", **keywords)

    project.describe({"job": {"command": "sh job.sh", "files": "job.sh", "launches": 2}}, device)
    base = night("A", first)
    return base, lambda: night("B", second, baseline=base.run_id)


def test_a_suspect_takes_turns_with_the_files_that_the_baseline_stored(project, android):
    _, tonight = nights(project, android, 0.05, 0.6)
    run = tonight()
    (difference,) = run.comparison.differences
    assert (difference.outcome, difference.paired) == ("regression", True)
    assert "".join((android.home / "orch/order").read_text().split()).startswith("AABB" + "ABBA" * 2)
    assert not list(Path(run.results[0].artifacts).glob(".baseline*"))


def test_a_baseline_whose_files_are_gone_is_compared_by_its_stored_times(project, android):
    base, tonight = nights(project, android, 0.05, 0.6)
    shutil.rmtree(Path(base.results[0].artifacts).parents[2] / "files")
    run = tonight()
    assert (run.results[0].status, run.comparison.differences[0].paired) == ("ok", False)
    assert run.results[0].warnings == [
        "it was not paired with the baseline's files: the store no longer holds them all"
    ]

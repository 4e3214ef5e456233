"""Jobs with metrics, on real devices."""

from pathlib import Path

import pytest

import orchestrator
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.spec.metrics import MetricSpec
from orchestrator.sweep.metrics.reading import read_metrics
from tests.support import doubling_model

pytestmark = pytest.mark.slow

RATE = {"rate": {"regex": r"rate (\S+)", "better": "higher"}}


def test_each_launch_gives_a_sample_from_its_file_and_its_logs(project, android):
    name = "it's $(here).json"
    command = """printf '\\357\\273\\277{"decode": {"rate": 4%s}}' $ORCH_LAUNCH >"$FILE"
        echo rate 5; echo rate 6 >&2; echo load 7 >&2"""
    metrics = {
        **RATE,
        "tokens": {"file": name, "path": "decode.rate", "unit": "t/s", "better": "Higher"},
        "load": {"regex": r"load (\d+)", "better": "lower"},
    }
    result = project.ok({"command": command, "env": {"FILE": name}, "launches": 3, "metrics": metrics}, android)
    tokens = result.metrics["tokens"]
    assert (tokens.value, tokens.unit, tokens.better, tokens.samples) == (42, "t/s", "higher", [41, 42, 43])
    assert (tokens.low, tokens.high) == pytest.approx((39.516, 44.484), abs=0.001)
    assert (result.metrics["rate"].value, result.metrics["load"].value) == (5, 7)
    assert result.verdict.stability == "noisy"
    assert "tokens is known only to ±6%" in result.evidence.stability.advice
    # A resumed run reads the first launch again, after later ones have replaced the collected file.
    first = LaunchFiles(Path(result.artifacts, "launch-1"))
    assert read_metrics({"tokens": MetricSpec(**metrics["tokens"])}, first) == {"tokens": 41}


def test_a_launch_without_a_finite_number_fails_the_job(project):
    once = {"command": "[ $ORCH_LAUNCH = 2 ] || echo 1 >out.json", "launches": 2}
    stale, shipped, infinite, model = project.run(
        {
            "stale": {**once, "metrics": {"rate": {"file": "out.json", "better": "higher"}}},
            "shipped": {
                "command": "true",
                "files": [project.write("out.json", "1")],
                "metrics": {"rate": {"file": "out.json", "better": "higher"}},
            },
            "infinite": {"command": "echo rate inf", "metrics": RATE},
            "model": {"model": doubling_model(project.folder / "net.onnx"), "launches": 1, "metrics": RATE},
        }
    )
    assert {one.error.code for one in (stale, shipped, infinite, model)} == {"incomplete-output"}
    assert stale.error.message == "the metric 'rate' cannot be read from out.json: the launch wrote no such file"
    assert "not a finite number" in infinite.error.message
    assert "nothing matches" in model.error.message


def test_a_budget_is_a_floor_where_higher_is_better(project):
    jobs = {
        f"{better} {limit}": {
            "command": "echo rate 10",
            "metrics": {"rate": {**RATE["rate"], "better": better}},
            "budget": {"rate": limit},
        }
        for better in ("higher", "lower")
        for limit in (0, 11)
    }
    assert [one.error and (one.error.code, one.error.message) for one in project.run(jobs)] == [
        None,
        ("over-budget", "rate is 10, under its budget of 11"),
        ("over-budget", "rate is 10, over its budget of 0"),
        None,
    ]


def test_launches_are_added_until_a_metric_is_stable(project):
    job = {"command": "echo rate $((100 + ORCH_LAUNCH % 2 * 2))", "metrics": RATE, "stability": {"within": "2%"}}
    result = project.ok(job)
    assert (len(result.launches), result.verdict.stability) == (4, "stable")


def test_a_fall_is_confirmed_in_pairs_and_shows_in_the_history(project):
    def night(rate, metrics, **keywords):
        project.write("job.sh", f"echo rate {rate}; echo extra {rate}" if keywords else f"echo rate {rate}")
        project.describe({"job": {"command": "sh job.sh", "files": "job.sh", "launches": 2, "metrics": metrics}})
        return orchestrator.run(inventory=project.folder / "lab.yaml", **keywords)

    project.defaults["stability"] = {"budget": 0}  # The command's noisy time must not call for more pairs.
    base = night(42, RATE)
    run = night(11, {**RATE, "extra": {"regex": r"extra (\d+)", "better": "lower"}}, baseline=base.run_id)
    _, rate, extra = run.comparison.differences
    assert (rate.metric, rate.outcome, rate.paired, extra.outcome) == ("rate", "regression", True, "added")
    assert (rate.base_value, rate.new_value, rate.change) == pytest.approx((42, 11, 11 / 42 - 1))
    assert run.comparison.compared == 1
    assert orchestrator.compare(base, run.run_id).differences == run.comparison.differences

    time, rates, _ = orchestrator.history()
    assert (time.metric, len(time.points)) == (None, 2)
    assert (rates.metric, [point.value for point in rates.points]) == ("rate", [42, 11])

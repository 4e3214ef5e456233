"""Comparing a job's own metrics, and following them across runs."""

import pytest
from scipy import stats

from orchestrator.results.comparison import compare_runs, suspicion
from orchestrator.results.history import histories
from orchestrator.results.store import Store
from orchestrator.results.types import Failure, PairedSamples, Pairing, Result
from tests.reports.samples import measured, run_of

NOISE = [1, 1.01, 0.99, 1.005, 0.995]
MODEL = {"runtime": "onnxruntime", "files": {".orch/model/net.onnx": "a"}}


def at(level, **fields):
    return measured([level * factor for factor in NOISE], **fields)


def busy(result, held_up):
    result.verdict.load = "busy"
    result.evidence.load.held_up = held_up
    return result


def paired(result, base, new):
    samples = PairedSamples(base=[base * one for one in NOISE * 2], new=[new * one for one in NOISE[::-1] * 2])
    result.pairing = Pairing(run_id="base", threshold=0.05, metrics={"rate": samples})
    return result


def differences(base, new):
    return compare_runs(run_of([base], "base"), run_of([new])).differences


@pytest.mark.parametrize(
    ("base", "new", "outcome", "change"),
    [
        (at(42), at(11), "regression", -0.738),
        (at(11), at(42), "improvement", 2.818),
        (at(42, better="lower"), at(11, better="lower"), "improvement", -0.738),
        (at(10, better="lower"), at(11, better="lower"), "regression", 0.1),
        (at(42), at(41.58), "unchanged", -0.01),
        (at(0), at(0), "unchanged", 0),
        (at(42), at(0), "regression", -0.99),
        (at(0, better="lower"), measured([5, 5], better="lower"), "regression", 1),
        (at(-10), at(-20), "regression", -0.495),
        (measured([42]), measured([11]), "inconclusive", -0.738),
        (measured([20, 80]), measured([10, 40]), "inconclusive", -0.5),
        (at(42), at(0.042, unit="kt/s"), "inconclusive", None),
        (at(40), busy(at(30), 0.3), "inconclusive", -0.25),
        (at(40), busy(at(10), 0.3), "regression", -0.75),
        (busy(at(40), 0.3), at(30), "regression", -0.25),
        (at(40, **MODEL), at(30, **MODEL), "drift", -0.25),
        (at(40), paired(at(30), 40, 20), "regression", -0.5),
        (at(40), paired(at(30), 30, 30), "regression", -0.25),
        (at(40), paired(measured([20, 60]), 40, 40), "unchanged", 0),
        (at(40), paired(at(0), 40, 0), "regression", -0.99),
        (at(40, runtime="r"), paired(at(30, runtime="r"), 30, 30), "drift", -0.25),
    ],
)
def test_a_metric_is_compared_in_the_direction_of_better(base, new, outcome, change):
    time, metric = differences(base, new)
    assert (time.metric, metric.metric, metric.outcome) == (None, "rate", outcome)
    assert metric.change == pytest.approx(change, abs=0.001)


def test_a_metric_that_touches_zero_gets_welchs_test_of_its_differences():
    base, new = [0, 2, 1, 3], [4, 8, 5, 10]
    _, metric = differences(measured(base), measured(new))
    test = stats.ttest_ind(new, base, equal_var=False)
    assert (metric.low, metric.high) == pytest.approx([bound / 10 for bound in test.confidence_interval()])


def test_only_a_worse_metric_is_a_suspect():
    assert suspicion(at(42), at(11), 0.05) == "rate is 73.8% lower"
    assert suspicion(at(11), at(42), 0.05) is None


def test_a_metric_of_one_run_alone_is_no_job_of_its_own():
    comparison = compare_runs(run_of([at(1, name="old")], "base"), run_of([at(1, name="new")]))
    assert {one.metric: one.outcome for one in comparison.differences[1:]} == {"old": "missing", "new": "added"}
    assert (comparison.compared, comparison.failures) == (1, [])


@pytest.mark.parametrize("after", [11, 0, -3])
def test_history_has_a_commands_time_and_the_steps_of_its_metric_even_after_a_failure(tmp_path, after):
    error = Failure(code="crashed", message="", fix="")
    broken = Result(device="phone", job="llm", runtime="command", status="failed", error=error)
    runs = []
    with Store(tmp_path, create=True) as store:
        for result in [at(9, unit="other"), *(at(level) for level in [42] * 4 + [after] * 4), broken]:
            runs.append(store.begin_run(1, None, None))
            store.add(runs[-1], 0, result.model_copy(update={"artifacts": str(tmp_path / "job")}))
        time, rate = histories(store, store.load("latest"))
    assert ([point.avg_ms for point in time.points], time.steps) == ([1000] * 9, [])
    assert (rate.metric, rate.unit, rate.better, len(rate.points)) == ("rate", "t/s", "higher", 8)
    (step,) = rate.steps
    assert (step.run_id, step.before_value, step.after_value) == (runs[5], pytest.approx(42), pytest.approx(after))


def test_an_interval_goes_below_zero_only_if_a_sample_does():
    assert measured([1, 9]).metrics["rate"].low == 0
    assert measured([-1, 9]).metrics["rate"].low < -1

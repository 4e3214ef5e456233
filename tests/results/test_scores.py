"""Two scores of the same samples, compared one sample at a time."""

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_rel

from orchestrator.results.comparison import compare_runs
from orchestrator.results.scores import interval_of, pack
from orchestrator.results.types import Evaluation, Result, Run

BASE = [1] * 700 + [0] * 300


def run_of(scores, data="same"):
    result = Result(device="d", job="j", runtime="r")
    if scores is not None:
        low, high = interval_of(scores)
        result.evaluation = Evaluation(metric="top1", value=np.mean(scores), low=low, high=high, samples=len(scores))
        result.evidence.evaluation.data = data
        result.evidence.evaluation.scores = pack(scores)
    return Run(run_id="r", state="finished", started_at="", planned=1, results=[result])


def compared(base, new):
    (difference,) = [one for one in compare_runs(base, new).differences if one.metric]
    return difference


def changed(worse, better):
    return [0] * worse + [1] * (700 - worse + better) + [0] * (300 - better)


def test_a_drop_inside_the_scores_own_interval_is_still_found():
    base, new = run_of(BASE), run_of(changed(15, 3))
    assert base.results[0].evaluation.low < new.results[0].evaluation.value
    difference = compared(base, new)
    assert (difference.outcome, difference.reason) == ("regression", "15 samples got worse, and 3 better")
    assert difference.p_value == pytest.approx(binomtest(3, 18, alternative="less").pvalue)
    assert difference.low < difference.change == pytest.approx(-12 / 700)
    assert compared(new, base).outcome == "improvement"


@pytest.mark.parametrize(
    ("new", "outcome"),
    [
        (run_of(BASE), "unchanged"),
        (run_of(changed(30, 22)), "unchanged"),
        (run_of(changed(300, 0), "other"), "inconclusive"),
        (run_of(None), "missing"),
    ],
)
def test_what_is_no_regression(new, outcome):
    assert compared(run_of(BASE), new).outcome == outcome


def test_scores_between_0_and_1_get_a_paired_t_test():
    random = np.random.RandomState(0)
    before = random.randint(50, 200, 200)
    after = before + random.randint(-12, 10, 200)
    difference = compared(run_of(list(before / 255)), run_of(list(after / 255)))
    assert difference.p_value == pytest.approx(ttest_rel(after, before, alternative="less").pvalue)


def test_a_large_drop_on_few_samples_is_not_called_unchanged():
    difference = compared(run_of([1] * 10), run_of([1] * 6 + [0] * 4))
    assert (difference.outcome, difference.reason) == ("inconclusive", "10 samples cannot rule out a change of 5%")

"""A result's figures, from launches of which some were set aside."""

import pytest

from orchestrator.errors import JobError
from orchestrator.results.types import Latency, Launch, Layer, Result, Verdict
from orchestrator.runtimes.base import Measurement
from orchestrator.spec.limits import BudgetSpec
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.verdicts.summary import require_budget, summarise


def test_a_launch_that_was_set_aside_is_in_no_figure():
    busy, quiet = (Launch(number=number, latency_ms=Latency(avg=ms)) for number, ms in ((1, 50), (2, 10)))
    result = Result(device="d", job="j", runtime="r", launches=[quiet], discarded_launches=[busy])
    measurements = [
        Measurement(throughput_per_s=3000 / ms, profile=[Layer.model_construct(avg_ms=ms)], launch_details={"ms": ms})
        for ms in (50, 10)
    ]
    summarise(result, measurements, JobSpec(command="true"))
    assert (result.throughput_per_s, result.profile[0].avg_ms, result.details["ms"]) == (300, 10, 10)


def test_a_busy_job_over_its_budget_is_told_of_the_other_work():
    result = Result(device="d", job="j", runtime="r", latency_ms=Latency(avg=50), verdict=Verdict(load="busy"))
    with pytest.raises(JobError) as raised:
        require_budget(result, BudgetSpec(avg_ms=20))
    assert "Other work" in raised.value.fix

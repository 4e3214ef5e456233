"""Which limits the outputs are held to."""

import numpy as np
import pytest

from orchestrator.models.data.tensors import summarise
from orchestrator.models.model import Model
from orchestrator.results.types import Result, Verdict
from orchestrator.runtimes.base import Job, Measurement, RuntimeOptions
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.verdicts.accuracy import judge_accuracy


@pytest.mark.parametrize(
    ("placement", "reported", "limits"),
    [("accelerator", None, "fp16"), ("accelerator", "float", "float"), ("cpu", None, "float"), ("cpu", "fp16", "fp16")],
)
def test_the_precision_that_a_runtime_reports_outranks_its_placement(tmp_path, placement, reported, limits):
    values = np.float32([1, 2.5, 3])
    np.save(tmp_path / "golden.npy", values)
    spec = JobSpec.model_validate({"check": {"golden": "golden.npy"}}, context={"folder": tmp_path})
    job = Job("job", {}, spec, RuntimeOptions(), {}, Model("any", tmp_path, {}))
    result = Result(device="here", job="job", runtime="any", verdict=Verdict(placement=placement))
    measurement = Measurement(outputs=[summarise("y", values)], tensors=[values], precision=reported)
    judge_accuracy(result, job, measurement, toolchains=None)
    assert (result.verdict.accuracy, result.evidence.accuracy.precision) == ("match", limits)

"""Whether a device's outputs are right. This runs on the host, after the timing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from orchestrator.errors import JobError
from orchestrator.lazy import Array
from orchestrator.models.building.matching import ModelWithInputs
from orchestrator.models.checking.agreement import TOLERANCES, Tolerance, compare
from orchestrator.models.checking.reference import NoReference, reference_outputs
from orchestrator.models.data.tensors import read_golden
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.results.types import Result
from orchestrator.runtimes.base import Job, Measurement
from orchestrator.spec.playbook import CheckSpec
from orchestrator.sweep.verdicts.summary import keep_tensors

_RANDOM_OPERATORS = ("random", "bernoulli", "multinomial")


def judge_accuracy(result: Result, job: Job[Any], measurement: Measurement, toolchains: Toolchains) -> None:
    """Sets the verdict and its evidence. On a mismatch it keeps the tensors and raises."""
    check = job.spec.check
    evidence = result.evidence.accuracy
    if check is False or not measurement.outputs:
        evidence.reason = "the job turns the check off" if check is False else "the runtime returns no outputs"
        return
    actual = {index: tensor for index, tensor in enumerate(measurement.tensors) if tensor is not None}
    expected: Sequence[Array] = []
    try:
        if not actual:
            raise NoReference("the runtime does not return these outputs' values")
        expected, evidence.reference = _reference(job, check, toolchains)
        evidence.precision = _precision(job, result)
        if len(expected) != len(measurement.outputs):
            problem: str | None = f"there are {len(measurement.outputs)} outputs, and the reference has {len(expected)}"
        else:
            problem = _difference(expected, actual, check, result)
    except NoReference as reason:
        evidence.reason = reason.message
        problem = _not_finite(measurement)
        if problem is None:
            return
    if not problem and len(actual) < len(expected):
        evidence.reason = f"only outputs {list(actual)} of {len(expected)} could be compared; those match"
        return
    result.verdict.accuracy = "mismatch" if problem else "match"
    if problem:
        evidence.reason = problem
        keep_tensors(result, "output", measurement.tensors, math.inf)
        keep_tensors(result, "reference", expected, math.inf)
        fix = f"Compare the tensors in {result.artifacts}. If the difference is acceptable, loosen the job's 'check'."
        raise JobError("wrong-output", f"the outputs are wrong: {problem}", fix)


def _reference(job: Job[Any], check: CheckSpec, toolchains: Toolchains) -> tuple[list[Array], str]:
    if check.golden:
        return list(map(read_golden, check.golden)), "the golden files"
    # A built model must match its source, or what the last step that made a new model of it gave.
    origin = job.build.origin if job.build else ModelWithInputs(job.model, job.inputs)
    if any(word in operator.lower() for operator in job.model.operators for word in _RANDOM_OPERATORS):
        raise NoReference("the model draws random numbers")
    return reference_outputs(
        origin.model, origin.required_inputs(), toolchains
    ), f"{origin.model.path.name} on the host's CPU"


def _precision(job: Job[Any], result: Result) -> str:
    """The coarsest arithmetic that the outputs may have been through. NPUs and phone GPUs run floats as fp16."""
    if job.model.quantized or "int8" in job.roundings:
        return "int8"
    halved = "fp16" in job.roundings or job.model.details.get("precision") == "fp16"
    narrow = any(output.dtype in ("float16", "bfloat16") for output in result.outputs)
    return "fp16" if halved or narrow or result.verdict.placement not in ("cpu", "fallback") else "float"


def _difference(expected: Sequence[Array], actual: dict[int, Array], check: CheckSpec, result: Result) -> str | None:
    evidence = result.evidence.accuracy
    indices = list(actual)
    tolerance = _tolerance(check, evidence.precision or "float")
    agreement = compare([expected[index] for index in indices], list(actual.values()), check.top_k)
    evidence.cosine = agreement.cosine
    evidence.max_error = agreement.max_error
    evidence.top_k = agreement.top_k
    evidence.least_cosine = tolerance.similarity
    if check.top_k:
        result.warnings += [
            f"top_k was not checked for output {indices[position]}: it does not score more than {check.top_k} classes"
            for position in agreement.without_classes
        ]
    if difference := agreement.difference(tolerance):
        return difference
    if check.max_error is not None and (agreement.max_error or 0) > check.max_error:
        return f"a value is off by {agreement.max_error:.4g}, more than {check.max_error:g}"
    if check.top_k and agreement.top_k is not None and agreement.top_k < 1:
        return f"only {agreement.top_k:.0%} of the top {check.top_k} classes are the reference's"
    return None


def _tolerance(check: CheckSpec, precision: str) -> Tolerance:
    """Whoever sets a limit has chosen what matters, so scale is then not checked."""
    tolerance = TOLERANCES[precision]
    if check.cosine is not None:
        tolerance = replace(tolerance, similarity=check.cosine, scale=math.inf)
    if check.max_error is not None:
        tolerance = replace(tolerance, zero_error=check.max_error, scale=math.inf)
    return tolerance


def _not_finite(measurement: Measurement) -> str | None:
    """A float output has no mean only if some value in it is NaN or infinite."""
    for index, output in enumerate(measurement.outputs):
        if output.count and "float" in (output.dtype or "") and output.mean is None:
            return f"output {index} holds NaN or infinity"
    return None

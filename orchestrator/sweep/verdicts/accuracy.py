"""Whether a device's outputs are right. This runs on the host, after the timing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from orchestrator.errors import InputError, JobError
from orchestrator.host.hashes import sha256_of
from orchestrator.lazy import Array
from orchestrator.models.building.matching import ModelWithInputs
from orchestrator.models.checking.agreement import TOLERANCES, Agreement, Tolerance
from orchestrator.models.checking.counterpart import inputs_for, output_order
from orchestrator.models.checking.detections import compare_with_detections, detection_axes
from orchestrator.models.checking.reference import NoReference, reference_outputs
from orchestrator.models.data.files import read_golden
from orchestrator.models.model import Model
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.results.types import AccuracyEvidence, Result
from orchestrator.runtimes.base import Job, Measurement
from orchestrator.spec.playbook import CheckSpec
from orchestrator.sweep.verdicts.summary import keep_tensors

_RANDOM_OPERATORS = ("random", "bernoulli", "multinomial")
_GIVE_DATA = "give a real input ('data', or --data)"
_OWN_REFERENCE = (
    "the model is its own reference, so a match shows only that the device computes as the host does; "
    "name the original with --reference or 'check.reference'"
)


def judge_accuracy(result: Result, job: Job[Any], measurement: Measurement, toolchains: Toolchains) -> None:
    """Sets the verdict and its evidence. On a mismatch it keeps the tensors and raises."""
    check = job.spec.check
    evidence = result.evidence.accuracy
    if check is False or not measurement.outputs:
        evidence.reason = "the job turns the check off" if check is False else "the runtime returns no outputs"
        return
    actual = {index: tensor for index, tensor in enumerate(measurement.tensors) if tensor is not None}
    expected: Sequence[Array] = []
    doubt = None
    try:
        if not actual:
            raise NoReference(measurement.why_no_tensors)
        expected = expected_outputs(job, check, toolchains, evidence)
        evidence.precision = _precision(job, result, measurement.precision)
        if len(expected) != len(measurement.outputs):
            problem: str | None = f"there are {len(measurement.outputs)} outputs, and the reference has {len(expected)}"
        else:
            tolerance = _tolerance(check, evidence.precision)
            agreement = _agreement(job, expected, actual, tolerance, check.top_k)
            _record(agreement, tolerance, list(actual), check, result)
            problem = _difference(agreement, tolerance, check)
            if problem and _is_left_to_the_score(job, check, result):
                evidence.reason = f"on a random input, {problem}; the score over the data set decides"
                result.warnings.append(evidence.reason)
                problem = None
            doubt = _doubt(job, expected, actual, agreement)
    except NoReference as reason:
        doubt = reason.message
        problem = _not_finite(measurement)
        if job.reference:
            result.warnings.append(f"the outputs were not compared with {job.reference.path.name}: {doubt}")
    if doubt and not problem:
        evidence.reason = doubt
        return
    result.verdict.accuracy = "mismatch" if problem else "match"
    if evidence.caveat and job.model.quantized and not problem:  # Summaries show warnings, and no evidence.
        result.warnings.append(f"the harm of quantizing was not checked: {evidence.caveat}")
    if problem:
        evidence.reason = problem
        keep_tensors(result, "output", measurement.tensors, math.inf)
        keep_tensors(result, "reference", expected, math.inf)
        fix = f"Compare the tensors in {result.artifacts}. If the difference is acceptable, loosen the job's 'check'."
        raise JobError("wrong-output", f"the outputs are wrong: {problem}", fix)


def _origin(job: Job[Any]) -> ModelWithInputs:
    """A built model must match its source, or what the last step that made a new model of it gave."""
    return job.build.origin if job.build else ModelWithInputs(job.model, job.inputs)


def expected_outputs(
    job: Job[Any], check: CheckSpec, toolchains: Toolchains, evidence: AccuracyEvidence
) -> list[Array]:
    """The right outputs. The evidence is told where they came from."""
    if check.golden:
        evidence.reference = "the golden files"
        return list(map(read_golden, check.golden))
    origin = _origin(job)
    model = job.reference or origin.model
    operators = [*job.model.operators, *(job.reference.operators if job.reference else [])]
    if any(word in operator.lower() for operator in operators for word in _RANDOM_OPERATORS):
        raise NoReference("the model draws random numbers")
    if job.reference:
        outputs = _outputs_of_counterpart(job.reference, origin, toolchains)
    else:
        outputs = reference_outputs(model, origin.required_inputs(), toolchains)
    evidence.reference = f"{model.path.name} on the host's CPU"
    if _content(model) == _content(job.model):
        evidence.caveat = _OWN_REFERENCE
    return outputs


def _outputs_of_counterpart(reference: Model, origin: ModelWithInputs, toolchains: Toolchains) -> list[Array]:
    try:
        inputs = inputs_for(reference, origin.required_inputs())
        order = output_order(reference, origin.model)
    except InputError as error:  # Planning could not tell what the job's steps would make.
        raise JobError("bad-model", error.message, error.fix) from error
    outputs = reference_outputs(reference, inputs, toolchains)
    return [outputs[index] for index in order] if order and len(order) == len(outputs) else outputs


def _content(model: Model) -> set[str]:
    return set(map(sha256_of, model.files.values()))


def _precision(job: Job[Any], result: Result, reported: str | None) -> str:
    """The coarsest arithmetic that the outputs may have been through."""
    if job.model.quantized or (job.reference and job.reference.quantized) or "int8" in job.roundings:
        return "int8"
    halved = "fp16" in job.roundings or job.model.details.get("precision") == "fp16"
    narrow = any(output.dtype in ("float16", "bfloat16") for output in result.outputs)
    # NPUs and phone GPUs run floats as fp16, unless the runtime knows better.
    usual = "float" if result.verdict.placement in ("cpu", "fallback") else "fp16"
    return "fp16" if halved or narrow else reported or usual


def _has_made_up_inputs(job: Job[Any]) -> bool:
    return any(one.data is None for one in job.inputs)


def _is_left_to_the_score(job: Job[Any], check: CheckSpec, result: Result) -> bool:
    """A quantized model need not suit random values, so `max_drop` judges it, unless the job has limits of its own."""
    has_limits = check.cosine is not None or check.max_error is not None or check.top_k or check.golden
    is_gated = job.spec.evaluate and job.spec.evaluate.max_drop is not None and result.evaluation
    is_rough = result.evidence.accuracy.precision == "int8" and _has_made_up_inputs(job)
    return bool(is_gated and is_rough and not has_limits and len(result.outputs) == 1)  # A score sees one output.


def _agreement(
    job: Job[Any], expected: Sequence[Array], actual: dict[int, Array], tolerance: Tolerance, k: int | None
) -> Agreement:
    axes = detection_axes(_origin(job), [actual.get(index, one) for index, one in enumerate(expected)])
    return compare_with_detections(
        [expected[index] for index in actual],
        list(actual.values()),
        {position: axes[index] for position, index in enumerate(actual) if index in axes},
        tolerance,
        k,
        equal_nan=_has_made_up_inputs(job),
    )


def _record(agreement: Agreement, tolerance: Tolerance, indices: list[int], check: CheckSpec, result: Result) -> None:
    evidence = result.evidence.accuracy
    evidence.cosine = agreement.cosine
    evidence.max_error = agreement.max_error
    evidence.top_k = agreement.top_k
    evidence.paired = agreement.paired
    evidence.least_cosine = tolerance.similarity
    if check.top_k:
        result.warnings += [
            f"top_k was not checked for output {indices[position]}: it does not score more than {check.top_k} classes"
            for position in agreement.without_classes
        ]


def _doubt(job: Job[Any], expected: Sequence[Array], actual: dict[int, Array], agreement: Agreement) -> str | None:
    """Why outputs that do not differ still show too little."""
    if agreement.shared_nan:
        return f"the random input gives NaN, in the reference too; {_GIVE_DATA}, or a 'range' that the model accepts"
    empty = [index for index, tensor in actual.items() if not tensor.size]
    # With a real input, an empty output beside full ones is an answer, unless it is the list of what was found.
    found_nothing = not set(empty).isdisjoint(_origin(job).model.selections)
    if empty and (len(empty) == len(actual) or found_nothing or _has_made_up_inputs(job)):
        return f"output {empty[0]} is empty, in the reference too; {_GIVE_DATA} in which the model finds something"
    if len(actual) < len(expected):
        return f"only outputs {list(actual)} of {len(expected)} could be compared; those match"
    return None


def _difference(agreement: Agreement, tolerance: Tolerance, check: CheckSpec) -> str | None:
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
        unpaired = max(tolerance.unpaired, 1 - check.cosine)
        tolerance = replace(tolerance, similarity=check.cosine, scale=math.inf, unpaired=unpaired)
    if check.max_error is not None:
        tolerance = replace(tolerance, zero_error=check.max_error, scale=math.inf)
    return tolerance


def _not_finite(measurement: Measurement) -> str | None:
    """A float output has no mean only if some value in it is NaN or infinite."""
    for index, output in enumerate(measurement.outputs):
        if output.count and "float" in (output.dtype or "") and output.mean is None:
            return f"output {index} holds NaN or infinity"
    return None

"""Questions about a model: what it is, what a target makes of it, and whether it agrees with another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator import registry
from orchestrator.errors import InputError, suggest
from orchestrator.models.building.build import Builder
from orchestrator.models.building.matching import InputMatcher, ModelWithInputs
from orchestrator.models.checking.agreement import TOLERANCES, Agreement
from orchestrator.models.checking.detections import compare_with_detections, detection_axes
from orchestrator.models.checking.reference import TIMEOUT_S, NoReference, reference_outputs
from orchestrator.models.model import Model, TensorInfo
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.models.toolchains.request import model_fields
from orchestrator.models.toolchains.tools import call


@dataclass(frozen=True)
class Support:
    target: str
    unsupported: list[str]  # Nothing that was listed can run these.
    on_cpu: list[str]  # The accelerator leaves these to the CPU.


@dataclass(frozen=True)
class OperatorSupport:
    """How a backend tells what its targets make of a model, for `orch model inspect --target`."""

    targets: Sequence[str]
    examine: Callable[[Model, str, Builder], Support]


@dataclass
class Checked:
    passed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    agreement: Agreement | None = None


def _described(end: TensorInfo) -> dict[str, Any]:
    return {"name": end.name, "dtype": end.dtype, "shape": end.shape}


def summary(model: Model) -> dict[str, Any]:
    inputs, outputs = (None if ends is None else list(map(_described, ends)) for ends in (model.inputs, model.outputs))
    return {
        "path": str(model.path),
        "format": model.format,
        **model.details,
        "size_bytes": sum(file.stat().st_size for file in model.files.values()),
        "parameters": model.parameters,
        "quantized": model.quantized,
        "inputs": inputs,
        "outputs": outputs,
        "operators": dict(model.operators.most_common()),
    }


def support_of(model: Model, target: str, builder: Builder) -> Support:
    """`target` may be a list, such as `rockchip_npu,arm`. Its first word says whose target it is."""
    word = target.partition(",")[0].strip()
    vendors = [backend.operator_support for backend in registry.backends() if backend.operator_support]
    for vendor in vendors:
        if word.lower() in vendor.targets:
            return vendor.examine(model, target, builder)
    known = [name for vendor in vendors for name in vendor.targets]
    raise InputError(f"--target: unknown value '{word}'", suggest(word, known))


def check_models(models: list[Model], matcher: InputMatcher, toolchains: Toolchains, least_cosine: float) -> Checked:
    """One model, or a reference and a model to compare with it."""
    checked = Checked()
    for model in models:
        if tool := registry.formats()[model.format].checker:
            checker = f"the {model.format.upper()} checker"
            if problem := call(tool, model_fields(model), toolchains, TIMEOUT_S).report["problem"]:
                checked.problems.append(f"{model.path.name} fails {checker}: {problem}")
            else:
                checked.passed.append(f"{model.path.name} passes {checker}")
    try:
        fed = _with_same_inputs(models, matcher)
        outputs = [reference_outputs(one.model, one.required_inputs(), toolchains) for one in fed]
    except (NoReference, InputError) as reason:
        if len(models) > 1 and isinstance(reason, InputError) and not checked.problems:
            raise
        failed = len(models) > 1 or getattr(reason, "tried", False)
        (checked.problems if failed else checked.notes).append(f"not run: {reason}")
        return checked
    precision = "int8" if any(model.quantized for model in models) else "fp16"
    tolerance = replace(TOLERANCES[precision], similarity=least_cosine)
    # Comparing a lone model with itself finds NaN.
    agreement = compare_with_detections(outputs[0], outputs[-1], detection_axes(fed[0], outputs[0]), tolerance)
    checked.agreement = agreement if len(models) > 1 else None
    difference = agreement.difference(tolerance)
    if agreement.problem:
        checked.problems.append(agreement.problem)
    elif difference and checked.agreement:
        checked.problems.append(f"the outputs differ: {difference}")
    else:
        checked.passed.append("the outputs agree" if checked.agreement else "it runs on the host's CPU")
    return checked


def _with_same_inputs(models: list[Model], matcher: InputMatcher) -> list[ModelWithInputs]:
    """The same inputs for each, shaped by the first model that declares its own."""
    leader = matcher.first(next((model for model in models if model.inputs is not None), models[0]), [])
    counts = [len(model.inputs) for model in models if model.inputs is not None]
    if len(set(counts)) > 1:
        raise InputError(f"one model has {counts[0]} inputs, and the other {counts[1]}", "Compare like with like.")
    return [leader if model is leader.model else matcher.carry(leader, model) for model in models]

"""Questions about a model: what it is, what a target makes of it, and whether it agrees with another."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from orchestrator.errors import InputError
from orchestrator.models.agreement import TOLERANCES, Agreement, compare
from orchestrator.models.build import Builder
from orchestrator.models.feed import Fed, Feed
from orchestrator.models.model import Model
from orchestrator.models.nb_file import nb_kernels
from orchestrator.models.reference import TIMEOUT_S, NoReference, reference_outputs
from orchestrator.models.requests import model_fields
from orchestrator.models.route import Stage, plan_route
from orchestrator.models.toolchains import Toolchains
from orchestrator.models.tools import Tool, call
from orchestrator.spec.rknn import is_chip
from orchestrator.spec.steps import PADDLE_NPUS, PaddleOpt

_CHECKER = Tool(None, "onnx_edit:check", ("onnx",))
_SUPPORT = Tool("paddlelite", "paddle_lite:unsupported", ("paddlelite",))


@dataclass(frozen=True)
class Support:
    target: str
    unsupported: list[str]  # nothing that was listed can run these
    on_cpu: list[str]  # the accelerator leaves these to the CPU


@dataclass
class Checked:
    passed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    agreement: Agreement | None = None


def summary(model: Model) -> dict[str, Any]:
    inputs, outputs = (None if ends is None else list(map(asdict, ends)) for ends in (model.inputs, model.outputs))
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
    """By Paddle Lite's tables, so any other format is first converted to Paddle."""
    if is_chip(target):
        fix = f"Use `orch model convert MODEL --target {target} --output model.rknn`, which reports them."
        raise InputError(f"only an RKNN build tells which operators {target} refuses or leaves to the CPU", fix)
    target = Stage("paddle-opt", PaddleOpt()).aimed_at(target, "--target").settings["target"]
    if model.format == "nb":
        return _support_of_nb(model, target)
    paddle = builder.build(model, plan_route(model, [], ["paddle"])).result.model
    request = {**model_fields(paddle), "options": {"target": target}}
    return Support(target, **call(_SUPPORT, request, builder.toolchains, TIMEOUT_S).report)


def _support_of_nb(model: Model, target: str) -> Support:
    """Its kernels were chosen when it was made."""
    kinds = [part for name in target.split(",") for part in (["nnadapter"] if name in PADDLE_NPUS else name.split("_"))]
    accelerators = set(kinds) - {"arm", "x86", "host"}
    kernels = nb_kernels(model.path)
    unsupported = {kernel.operator for kernel in kernels if kernel.target not in [*kinds, "host"]}
    on_cpu = {kernel.operator for kernel in kernels if accelerators and kernel.target not in accelerators}
    return Support(target, sorted(unsupported), sorted(on_cpu - unsupported))


def check_models(models: list[Model], feed: Feed, toolchains: Toolchains, least_cosine: float) -> Checked:
    """One model, or a reference and a model to compare with it."""
    checked = Checked()
    for model in models:
        if model.format == "onnx":
            problem = call(_CHECKER, model_fields(model), toolchains, TIMEOUT_S).report["problem"]
            if problem:
                checked.problems.append(f"{model.path.name} fails the ONNX checker: {problem}")
            else:
                checked.passed.append(f"{model.path.name} passes the ONNX checker")
    try:
        outputs = [reference_outputs(one.model, one.required_inputs(), toolchains) for one in _fed(models, feed)]
    except (NoReference, InputError) as reason:
        if len(models) > 1 and isinstance(reason, InputError) and not checked.problems:
            raise
        failed = len(models) > 1 or getattr(reason, "tried", False)
        (checked.problems if failed else checked.notes).append(f"not run: {reason}")
        return checked
    agreement = compare(outputs[0], outputs[-1])  # with one model, this finds NaN
    checked.agreement = agreement if len(models) > 1 else None
    precision = "int8" if any(model.quantized for model in models) else "fp16"
    difference = agreement.difference(replace(TOLERANCES[precision], similarity=least_cosine))
    if agreement.problem:
        checked.problems.append(agreement.problem)
    elif difference and checked.agreement:
        checked.problems.append(f"the outputs differ: {difference}")
    else:
        checked.passed.append("the outputs agree" if checked.agreement else "it runs on the host's CPU")
    return checked


def _fed(models: list[Model], feed: Feed) -> list[Fed]:
    """The same inputs for each, shaped by the first model that declares its own."""
    leader = feed.first(next((model for model in models if model.inputs is not None), models[0]), [])
    counts = [len(model.inputs) for model in models if model.inputs is not None]
    if len(set(counts)) > 1:
        raise InputError(f"one model has {counts[0]} inputs, and the other {counts[1]}", "Compare like with like.")
    return [leader if model is leader.model else feed.carry(leader, model) for model in models]

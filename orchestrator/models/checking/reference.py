"""What a model gives on the host's CPU, in its own framework."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from orchestrator import registry
from orchestrator.errors import JobError, OrchError
from orchestrator.lazy import Array, np
from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.models.toolchains.request import input_fields, model_fields
from orchestrator.models.toolchains.tools import ToolFailed, ToolResult, call

TIMEOUT_S = 1800


class NoReference(OrchError):
    """The host cannot run this model. `message` says why; `tried` means that a runtime failed on it."""

    def __init__(self, message: str, fix: str = "", *, tried: bool = False) -> None:
        super().__init__(message, fix)
        self.tried = tried


def require_runnable(model: Model, inputs: Sequence[Input]) -> None:
    """Raises `NoReference` for what is known without trying."""
    if not registry.formats()[model.format].references:
        raise NoReference(f"the host cannot run a model in {model.format} format")
    if model.foreign_hardware:
        raise NoReference(f"the host cannot run a model made for {' and '.join(model.foreign_hardware)}")
    if any(one.dtype == "string" for one in inputs):
        raise NoReference("models that take strings are not run on the host")


def reference_outputs(model: Model, inputs: Sequence[Input], toolchains: Toolchains) -> list[Array]:
    """The outputs, in the model's order."""
    return outputs_of(call_reference(model, inputs, toolchains))


def call_reference(
    model: Model, inputs: Sequence[Input], toolchains: Toolchains, more: Mapping[str, Any] = {}, more_s: float = 0
) -> ToolResult:
    """`more` has other fields of the worker's request, and `more_s` is the time that they need."""
    require_runnable(model, inputs)
    tools = registry.formats()[model.format].references
    request = {**model_fields(model), "inputs": input_fields(inputs, data=True), **more}
    reasons = []
    try:
        # One that is installed comes first, to spare a download.
        tools = sorted(tools, key=lambda one: not (one.toolchain and toolchains.find(one.toolchain)))
    except JobError as error:
        raise NoReference(error.message, error.fix) from error
    for tool in tools:
        try:
            return call(tool, request, toolchains, TIMEOUT_S + more_s)
        except JobError as error:
            reasons.append(error)
    reason = reasons[0]
    problem = f"the host could not run {model.path.name}: {reason.message}"
    raise NoReference(problem, reason.fix, tried=isinstance(reason, ToolFailed))


def outputs_of(outcome: ToolResult) -> list[Array]:
    return [np.load(outcome.folder / name) for name in outcome.report["outputs"]]

"""What a model gives on the host's CPU, in its own framework."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.errors import JobError, OrchError
from orchestrator.lazy import Array, np
from orchestrator.models.inputs import Input
from orchestrator.models.model import Model
from orchestrator.models.requests import input_fields, model_fields
from orchestrator.models.toolchains import Toolchains
from orchestrator.models.tools import Outcome, Tool, ToolFailed, call

TIMEOUT_S = 1800

_PADDLE_LITE = Tool("paddlelite", "paddle_lite:run", ("paddlelite",))
RUNNERS = {
    "onnx": [Tool(None, "onnx_run:run", ("onnxruntime",))],
    "paddle": [Tool("paddle", "paddle_onnx:run", ("paddlepaddle",)), _PADDLE_LITE],
    "nb": [_PADDLE_LITE],
    "torch": [Tool("torch", "torch_onnx:run", ("torch",))],
    "tensorflow": [Tool("tensorflow", "tensorflow_onnx:run", ("tensorflow",))],
}


class NoReference(OrchError):
    """The host cannot run this model. `message` says why; `tried` means that a runtime failed on it."""

    def __init__(self, message: str, fix: str = "", *, tried: bool = False) -> None:
        super().__init__(message, fix)
        self.tried = tried


def reference_outputs(model: Model, inputs: Sequence[Input], toolchains: Toolchains) -> list[Array]:
    """The outputs, in the model's order. For a job, `sweep.preparation.reference_of` gives the model and inputs."""
    if model.format not in RUNNERS:
        raise NoReference(f"the host cannot run a model in {model.format} format")
    if foreign := sorted(set(model.details.get("targets", [])) - {"host", "x86"}):
        raise NoReference(f"the host cannot run a model made for {' and '.join(foreign)}")
    if any(one.dtype == "string" for one in inputs):
        raise NoReference("models that take strings are not run on the host")
    request = {**model_fields(model), "inputs": input_fields(inputs, data=True)}
    reasons = []
    try:
        # One that is installed comes first, to spare a download.
        runners = sorted(RUNNERS[model.format], key=lambda one: not (one.toolchain and toolchains.find(one.toolchain)))
    except JobError as error:
        raise NoReference(error.message, error.fix) from error
    for runner in runners:
        try:
            return outputs_of(call(runner, request, toolchains, TIMEOUT_S))
        except JobError as error:
            reasons.append(error)
    reason = reasons[0]
    problem = f"the host could not run {model.path.name}: {reason.message}"
    raise NoReference(problem, reason.fix, tried=isinstance(reason, ToolFailed))


def outputs_of(outcome: Outcome) -> list[Array]:
    return [np.load(outcome.folder / name) for name in outcome.report["outputs"]]

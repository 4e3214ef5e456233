"""Which operators a target of Paddle Lite cannot run, or leaves to the CPU."""

from __future__ import annotations

from orchestrator.backends.paddle.formats.nb import nb_kernels
from orchestrator.backends.paddle.steps import PADDLE_NPUS, PaddleOpt
from orchestrator.models.building.build import Builder
from orchestrator.models.building.route import PlannedStep, plan_route
from orchestrator.models.checking.reference import TIMEOUT_S
from orchestrator.models.examine import Support
from orchestrator.models.model import Model
from orchestrator.models.toolchains.request import model_fields
from orchestrator.models.toolchains.tools import Tool, call

_TOOL = Tool("paddlelite", "orchestrator.backends.paddle.workers.lite:unsupported", ("paddlelite",))


def support_on(model: Model, target: str, builder: Builder) -> Support:
    """The answer comes from Paddle Lite's tables, so any other format is first converted to Paddle."""
    target = PlannedStep("paddle-opt", PaddleOpt()).aimed_at(target, "--target").settings["target"]
    if model.format == "nb":
        return _support_of_nb(model, target)
    paddle = builder.build(model, plan_route(model, [], ["paddle"])).result.model
    request = {**model_fields(paddle), "options": {"target": target}}
    return Support(target, **call(_TOOL, request, builder.toolchains, TIMEOUT_S).report)


def _support_of_nb(model: Model, target: str) -> Support:
    """Its kernels were chosen when it was made."""
    kinds = [part for name in target.split(",") for part in (["nnadapter"] if name in PADDLE_NPUS else name.split("_"))]
    accelerators = set(kinds) - {"arm", "x86", "host"}
    kernels = nb_kernels(model.path)
    unsupported = {kernel.operator for kernel in kernels if kernel.target not in [*kinds, "host"]}
    on_cpu = {kernel.operator for kernel in kernels if accelerators and kernel.target not in accelerators}
    return Support(target, sorted(unsupported), sorted(on_cpu - unsupported))

"""Which steps a model goes through: those that were asked for, and the conversions that they and the runtime need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.models.calibration import data_files
from orchestrator.models.model import Model
from orchestrator.models.scripts import script_files
from orchestrator.models.steps import STEPS, Step
from orchestrator.models.tools import Tool
from orchestrator.spec.document import Map, Place
from orchestrator.spec.prepare import StepSpec
from orchestrator.spec.steps import OPTIONS, Calibrated, StepOptions, TorchToOnnx, UserStep, split_function


@dataclass(frozen=True)
class Stage:
    """A step with its options."""

    name: str
    options: StepOptions

    @property
    def step(self) -> Step:
        return STEPS[self.name]

    @property
    def tool(self) -> Tool:
        return self.step.other_tool(self.options) or self.step.tool

    @property
    def lacks_target(self) -> bool:
        return getattr(self.options, "target", "") is None

    @property
    def settings(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return self.options.model_dump(mode="json", exclude_defaults=True)

    def aimed_at(self, target: str | None, source: str) -> Stage:
        """With `target`, if the step takes one and has none. `source` is where it came from, for errors."""
        if target is None or not self.lacks_target:
            return self
        given = Map(Place(source), {**self.settings, "target": target})
        return replace(self, options=self.options.parse(given, Path()))

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.settings.items())
        return f"{self.name} ({settings})" if settings else self.name


def plan_route(model: Model, asked: Sequence[StepSpec], ends: Sequence[str]) -> list[Stage]:
    """From the model, through the steps `asked` for, to any format among `ends`."""
    start, stages = model.format, list[Stage]()
    for entry in asked:
        step = STEPS[entry.name]
        if step.takes != start and step.gives == start:
            raise InputError(f"{entry.name} has nothing to do: the model is in {start} format by then", "Remove it.")
        stages += _conversions(start, [step.takes], f"{entry.name} takes")
        stages.append(Stage(entry.name, entry.options))
        start = step.gives
    stages += _conversions(start, ends, "this needs")
    for stage in stages:
        _vet(stage.options, model)
    return stages


def _vet(options: StepOptions, model: Model) -> None:
    """Refuse now what would otherwise fail only once a device is waiting."""
    if isinstance(options, TorchToOnnx) and model.details["kind"] == "pickle" and not options.allow_pickle:
        fix = "Save it with torch.export.save; or, if you trust it, add the step {torch-to-onnx: {allow_pickle: true}}."
        raise InputError(f"{model.path} is a pickled PyTorch module, and loading it can run any code", fix)
    if isinstance(options, Calibrated) and options.calibration:
        data_files(options.calibration)
    if isinstance(options, UserStep):
        script_files(split_function(options.function)[0])


def _conversions(start: str, ends: Sequence[str], need: str) -> list[Stage]:
    """The shortest chain, found breadth first."""
    chains: list[tuple[str, list[str]]] = [(start, [])]
    for reached, names in chains:
        if reached in ends:
            return [Stage(name, OPTIONS[name]()) for name in names]
        seen = {format for format, _ in chains}
        onward = {name: step for name, step in STEPS.items() if step.takes == reached and step.gives not in seen}
        chains += [(step.gives, [*names, name]) for name, step in onward.items()]
    problem = f"{need} a model in {' or '.join(ends)} format, and nothing converts {start} to that"
    raise InputError(problem, "Start from the model that it was made from, or choose another runtime or step.")

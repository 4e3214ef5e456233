"""Which steps a model goes through: those that were asked for, and the conversions that they and the runtime need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator import registry
from orchestrator.errors import InputError
from orchestrator.models.building.steps import Step
from orchestrator.models.data.calibration import data_files
from orchestrator.models.model import Model
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.document import Map, Place
from orchestrator.spec.prepare import StepSpec
from orchestrator.spec.steps import Calibrated, StepOptions


@dataclass(frozen=True)
class PlannedStep:
    """A step with its options."""

    name: str
    options: StepOptions

    @property
    def step(self) -> Step:
        return registry.steps()[self.name]

    @property
    def tool(self) -> Tool:
        return self.step.other_tool(self.options) or self.step.tool

    @property
    def file_name(self) -> str:
        """Of the model that the step makes."""
        return str(registry.formats()[self.step.gives].file_name)

    @property
    def lacks_target(self) -> bool:
        return getattr(self.options, "target", "") is None

    @property
    def settings(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return self.options.model_dump(mode="json", exclude_defaults=True)

    def aimed_at(self, target: str | None, source: str) -> PlannedStep:
        """With `target`, if the step takes one and has none. `source` is where it came from, for errors."""
        if target is None or not self.lacks_target:
            return self
        given = Map(Place(source), {**self.settings, "target": target})
        return replace(self, options=self.options.parse(given, Path()))

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.settings.items())
        return f"{self.name} ({settings})" if settings else self.name


def plan_route(model: Model, asked: Sequence[StepSpec], ends: Sequence[str]) -> list[PlannedStep]:
    """From the model, through the steps `asked` for, to any format among `ends`."""
    start = model.format
    route: list[PlannedStep] = []
    for entry in asked:
        step = registry.step(entry.name)
        if start not in step.sources and step.gives == start:
            raise InputError(f"{entry.name} has nothing to do: the model is in {start} format by then", "Remove it.")
        route += _conversions(start, step.sources, f"{entry.name} takes")
        route.append(PlannedStep(entry.name, entry.options))
        start = step.gives
    route += _conversions(start, ends, "this needs")
    for planned in route:
        planned.step.check(model, planned.options)
        if isinstance(planned.options, Calibrated) and planned.options.calibration:
            data_files(planned.options.calibration)  # Missing data is refused now, before a device is waiting.
    return route


def aim_route(route: Sequence[PlannedStep], target: str | None, source: str) -> list[PlannedStep]:
    """Each step gets `target` if it lacks one, and an exporter whose `opset` was not given fits the steps after it."""
    aimed = [planned.aimed_at(target, source) for planned in route]
    for index, planned in enumerate(route):
        limits = [limit for later in aimed[index + 1 :] if (limit := later.step.newest_opset(later.options))]
        is_free = "opset" not in planned.options.model_fields_set
        if limits and is_free and getattr(planned.options, "opset", 0) > min(limits):
            aimed[index] = replace(planned, options=aimed[index].options.model_copy(update={"opset": min(limits)}))
    return aimed


def _conversions(start: str, ends: Sequence[str], need: str) -> list[PlannedStep]:
    """The shortest chain, found breadth first."""
    steps = registry.steps()
    chains: list[tuple[str, list[str]]] = [(start, [])]
    for reached, names in chains:
        if reached in ends:
            return [PlannedStep(name, steps[name].options_type()) for name in names]
        seen = {format for format, _ in chains}
        onward = {name: step for name, step in steps.items() if reached in step.sources and step.gives not in seen}
        chains += [(step.gives, [*names, name]) for name, step in onward.items()]
    problem = f"{need} a model in {' or '.join(ends)} format, and nothing converts {start} to that"
    raise InputError(problem, "Start from the model that it was made from, or choose another runtime or step.")

"""Which steps a model goes through: those that were asked for, and the conversions that they and the runtime need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.models.steps import STEPS, Step
from orchestrator.spec.document import Map, Place
from orchestrator.spec.steps import OPTIONS, StepOptions, StepSpec


@dataclass(frozen=True)
class Stage:
    """A step with its options."""

    name: str
    options: StepOptions

    @property
    def step(self) -> Step:
        return STEPS[self.name]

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


def plan_route(start: str, asked: Sequence[StepSpec], ends: Sequence[str]) -> list[Stage]:
    """From the format `start`, through the steps `asked` for, to any format among `ends`."""
    stages: list[Stage] = []
    for entry in asked:
        step = STEPS[entry.name]
        if step.takes != start and step.gives == start:
            raise InputError(f"{entry.name} has nothing to do: the model is in {start} format by then", "Remove it.")
        stages += _conversions(start, [step.takes], f"{entry.name} takes")
        stages.append(Stage(entry.name, entry.options))
        start = step.gives
    return stages + _conversions(start, ends, "what is needed is")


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

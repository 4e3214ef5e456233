"""An entry of a job's `prepare:`, in its long and short forms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter, ValidationInfo

from orchestrator import registry
from orchestrator.errors import suggest
from orchestrator.spec.fields import Problem
from orchestrator.spec.steps import StepOptions


@dataclass(frozen=True)
class StepSpec:
    name: str
    options: StepOptions


def _read_entry(entry: Any, info: ValidationInfo) -> StepSpec:
    """`name` and `{name: value}` are short for `{name: {option: value}}`."""
    entry = entry if isinstance(entry, dict) else {str(entry): None}
    if len(entry) != 1:
        fix = "Start each step with '- ', and indent its options under its name."
        raise Problem(f"an entry must be one step, not {list(entry)}", fix)
    ((name, value),) = entry.items()
    name = name.lower()
    if name not in registry.steps():
        if registry.failure_behind("step", name, registry.steps()):  # Only this entry's job will fail.
            return StepSpec(name, StepOptions())
        raise Problem(f"unknown step '{name}'", suggest(name, registry.steps()))
    shorthand = registry.steps()[name].options_type.shorthand
    if value is None:
        value = {}
    elif shorthand and not isinstance(value, dict):
        value = {shorthand: value}
    # Validating it under its name puts that name in the path of each error, which leads to the error's line.
    return StepSpec(name, _entry_type(name).validate_python({name: value}, context=info.context)[name])


@cache
def _entry_type(name: str) -> TypeAdapter[dict[str, StepOptions]]:
    options_type: Any = registry.steps()[name].options_type
    return TypeAdapter(dict[str, options_type])


def _write_entry(step: StepSpec) -> dict[str, Any]:
    return {step.name: step.options.model_dump(mode="json", exclude_defaults=True)}


StepEntry = Annotated[StepSpec, PlainValidator(_read_entry), PlainSerializer(_write_entry)]

"""An entry of a job's `prepare:`, in its long and short forms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, create_model

from orchestrator.errors import suggest
from orchestrator.spec.fields import Problem
from orchestrator.spec.section import Section
from orchestrator.spec.steps import OPTIONS, StepOptions


class _Entry(Section):
    """A mapping with one key: the step's name, which holds its options."""

    @property
    def name(self) -> str:
        return next(iter(self.model_fields_set))

    @property
    def options(self) -> StepOptions:
        options: StepOptions = getattr(self, self.name)
        return options


def _spell_out(entry: Any) -> dict[str, Any]:
    """`name` and `{name: value}` are short for `{name: {option: value}}`."""
    entry = entry if isinstance(entry, dict) else {str(entry): None}
    if len(entry) != 1:
        fix = "Start each step with '- ', and indent its options under its name."
        raise Problem(f"an entry must be one step, not {list(entry)}", fix)
    ((name, value),) = entry.items()
    name = name.lower()
    if name not in OPTIONS:
        raise Problem(f"unknown step '{name}'", suggest(name, OPTIONS))
    shorthand = OPTIONS[name].shorthand
    if value is None:
        return {name: {}}
    return {name: {shorthand: value} if shorthand and not isinstance(value, dict) else value}


if TYPE_CHECKING:
    StepSpec = _Entry
else:
    _fields = {name: (options | None, None) for name, options in OPTIONS.items()}
    Step = create_model("Step", __base__=_Entry, **_fields)  # pickle looks for it under its name
    _short_forms = str | dict[Literal[tuple(OPTIONS)], str | float]
    StepSpec = Annotated[Step, BeforeValidator(_spell_out, json_schema_input_type=Step | _short_forms)]

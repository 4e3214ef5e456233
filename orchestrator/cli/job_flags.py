"""Flags that stand for a playbook's job keys."""

from __future__ import annotations

import os
from typing import Annotated, Any

import typer

from orchestrator.errors import InputError

ShapeFlag = Annotated[
    list[str] | None, typer.Option("--shape", metavar="[NAME=]1,3,224,224", help="An input's shape; once for each.")
]
DataFlag = Annotated[list[str] | None, typer.Option("--data", metavar="[NAME=]FILE", help="An input's .npy or text.")]
DtypeFlag = Annotated[list[str] | None, typer.Option("--dtype", metavar="[NAME=]TYPE", help="An input's element type.")]


def inputs_from(**flags: list[str] | None) -> list[dict[str, str]]:
    """Entries of `inputs:`. A value with no name belongs to the input at its position."""
    by_position: dict[int, dict[str, str]] = {}
    by_name: dict[str, dict[str, str]] = {}
    for key, values in flags.items():
        for position, text in enumerate(values or []):
            name, named, value = text.partition("=")
            if named and not os.path.exists(text):  # a path may hold "=" too
                by_name.setdefault(name, {"name": name})[key] = value
            else:
                by_position.setdefault(position, {})[key] = text
    return [*(by_position.get(index, {}) for index in range(max(by_position, default=-1) + 1)), *by_name.values()]


def options_from(assignments: list[str] | None) -> dict[str, Any]:
    from orchestrator.spec.document import scalar

    options = {}
    for assignment in assignments or []:
        name, assigned, value = assignment.partition("=")
        if not assigned:
            raise InputError(f"'{assignment}' has no value", f"Write {assignment}=VALUE.")
        options[name] = scalar(value)
    return options


def given(**values: Any) -> dict[str, Any]:
    """The flags that the user set."""
    return {key: value for key, value in values.items() if value not in (None, [], {})}

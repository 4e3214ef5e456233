"""Flags that stand for a playbook's job keys."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from orchestrator.errors import InputError

ShapeFlag = Annotated[
    list[str] | None, typer.Option("--shape", metavar="[NAME=]1,3,224,224", help="An input's shape; once for each.")
]
DimFlag = Annotated[
    list[str] | None, typer.Option("--dim", metavar="NAME=N", help="A named dimension's size, in every input.")
]
DataFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--data",
        metavar="[NAME=]FILE_OR_VALUE",
        help="An input's .npy, .npz, .pb, image or text; a test_data_set_N folder; or a value. NAME may be a glob.",
    ),
]
DtypeFlag = Annotated[list[str] | None, typer.Option("--dtype", metavar="[NAME=]TYPE", help="An input's element type.")]


def options_from(assignments: list[str] | None) -> dict[str, Any]:
    from orchestrator.spec.document import scalar

    options = {}
    for assignment in assignments or []:
        name, assigned, value = assignment.partition("=")
        if not assigned:
            raise InputError(f"'{assignment}' has no value", f"Write {assignment}=VALUE.")
        options[name] = scalar(value)
    return options

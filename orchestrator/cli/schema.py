from __future__ import annotations

import json
from typing import Annotated

import typer

from orchestrator.errors import InputError, suggest


def schema(file: Annotated[str, typer.Argument(help="`inventory` or `playbook`.")]) -> None:
    """Print a JSON Schema, with which an editor completes and checks the YAML.

    Example: orch schema playbook > playbook.schema.json
    """
    from orchestrator.spec.schema import FILES, schema_of

    if file.lower() not in FILES:
        raise InputError(f"there is no schema for '{file}'", suggest(file, FILES))
    print(json.dumps(schema_of(file.lower()), indent=2))

from __future__ import annotations

import sys
from typing import Annotated

import typer

from orchestrator.cli.common import JsonFlag, print_json

app = typer.Typer(name="toolchain", help="Manage the environments that vendors' tools run in.", no_args_is_help=True)

Names = Annotated[list[str], typer.Argument(help="Toolchains, as `orch toolchain list` names them.")]


@app.command("list")
def list_toolchains(as_json: JsonFlag = False) -> None:
    """List the toolchains, and which are installed.

    Example: orch toolchain list --json
    """
    from orchestrator import registry
    from orchestrator.models.toolchains.environments import Toolchains
    from orchestrator.reports.terminal.console import make_console, table

    toolchains = Toolchains({}, notify)
    rows = []
    for name, one in registry.toolchains().items():
        python = toolchains.find(name)
        rows.append({"name": name, "purpose": one.purpose, "size": one.size, "python": str(python) if python else None})
    if as_json:
        print_json({"toolchains": rows})
    else:
        make_console().print(table(["name", "for", "size", "installed at"], [list(row.values()) for row in rows]))


@app.command()
def install(names: Names) -> None:
    """Install toolchains now, rather than on first need.

    Example: orch toolchain install rknn
    """
    from orchestrator.models.toolchains.environments import Toolchains, check_names

    check_names(dict.fromkeys(names))
    for name in names:
        print(f"{name}: {Toolchains({}, notify).python(name)}")


@app.command()
def remove(names: Names) -> None:
    """Delete toolchains that orch installed.

    Example: orch toolchain remove rknn
    """
    from orchestrator.models.toolchains import environments

    environments.check_names(dict.fromkeys(names))
    for name in names:
        print(f"{name}: {'removed' if environments.remove(name) else 'not installed'}")


def notify(text: str) -> None:
    print(text, file=sys.stderr)

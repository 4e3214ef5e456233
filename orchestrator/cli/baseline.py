from __future__ import annotations

from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import JsonFlag, StoreFlag, print_json

app = typer.Typer(name="baseline", help="Name the runs that others are compared with.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The baseline's name.")]


@app.command("set")
def set_baseline(
    name: Name,
    run: Annotated[str, typer.Argument(help="A run. `latest` is the newest finished one, with its reruns.")],
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Give a run a name that works wherever RUN does. `orch clean` keeps a named run.

    Example: orch baseline set release-2 latest
    """
    named = orchestrator.set_baseline(name, run, store=store)
    if as_json:
        print_json(named.model_dump(mode="json"))
    else:
        reruns = f", with the reruns {', '.join(named.reruns)}" if named.reruns else ""
        print(f"{named.name} is run {named.run_id}{reruns}")


@app.command("list")
def list_baselines(store: StoreFlag = None, as_json: JsonFlag = False) -> None:
    """List the names and their runs.

    Example: orch baseline list --json
    """
    from orchestrator.reports.terminal.console import make_console, table

    found = orchestrator.list_baselines(store=store)
    if as_json:
        print_json({"baselines": found})
    elif found:
        rows = [[one.name, one.run_id, ", ".join(one.reruns) or None] for one in found]
        make_console().print(table(["name", "run", "reruns"], rows))
    else:
        print("no run has a name; give one with `orch baseline set NAME RUN`")


@app.command()
def remove(name: Name, store: StoreFlag = None, as_json: JsonFlag = False) -> None:
    """Forget a name. Its run stays until `orch clean` deletes it.

    Example: orch baseline remove release-2
    """
    orchestrator.remove_baseline(name, store=store)
    if as_json:
        print_json({"removed": name})
    else:
        print(f"removed the name {name}")

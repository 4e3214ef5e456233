from __future__ import annotations

import gc
from typing import TYPE_CHECKING, Annotated

import typer

import orchestrator
from orchestrator.cli.common import JsonFlag, StoreFlag, print_json

if TYPE_CHECKING:
    from orchestrator.results.types import Run


def show(
    run: Annotated[str, typer.Argument(help="A run's id, a unique prefix of it, its name, or `latest`.")] = "latest",
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a stored run in full.

    Example: orch show latest
    """
    gc.disable()  # A large run is a million objects and no garbage, which the collector would search again and again.
    show_run(orchestrator.load_run(run, store=store), as_json=as_json, details=True)


def show_run(run: Run, *, as_json: bool, details: bool) -> None:
    comparison = run.comparison
    if as_json:
        extras = {"comparison": comparison, "tuning": run.tuning}
        print_json(run.model_dump(mode="json") | {name: one for name, one in extras.items() if one is not None})
        return
    from orchestrator.reports.terminal.changes import print_comparison
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.details import print_details
    from orchestrator.reports.terminal.fastest import print_fastest
    from orchestrator.reports.terminal.tables import print_run
    from orchestrator.reports.terminal.tuning import print_tuning
    from orchestrator.results.ranking import rankings

    console = make_console()
    if run.tuning is not None:
        print_tuning(console, run)
        if details:
            print_details(console, run.results)
        return
    print_fastest(console, rankings(run.results))
    if details:
        print_details(console, run.results)
    print_run(console, run)
    if comparison:
        console.print()
        print_comparison(console, comparison)

from __future__ import annotations

from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import JsonFlag, StoreFlag, print_json


def runs(
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="Only the newest N.")] = None,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """List the stored runs, newest first.

    Example: orch runs --limit 5
    """
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.tables import print_runs

    found = orchestrator.list_runs(limit=limit, store=store)
    if as_json:
        print_json({"runs": found})
    else:
        print_runs(make_console(), found)

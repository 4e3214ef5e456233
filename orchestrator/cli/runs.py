from __future__ import annotations

from typing import Annotated

import typer

from orchestrator.cli.common import JsonFlag, StoreFlag, print_json


def runs(
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="Only the newest N.")] = None,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """List the stored runs, newest first.

    Example: orch runs --limit 5
    """
    from orchestrator.reports.console import make_console
    from orchestrator.reports.terminal import print_runs
    from orchestrator.results.store import Store

    with Store(store) as opened:
        found = opened.runs(limit)
    if as_json:
        print_json({"runs": found})
    else:
        print_runs(make_console(), found)

from __future__ import annotations

from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import JsonFlag, StoreFlag, ThresholdFlag, print_json


def history(
    run: Annotated[str, typer.Argument(help="The run whose jobs to trace back.")] = "latest",
    last: Annotated[int, typer.Option(min=1, help="How many runs to look at. Default: 90.", show_default=False)] = 90,
    threshold: ThresholdFlag = "5%",
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Show each job's timings across runs, and the runs at which they changed for good.

    Example: orch history latest --last 30
    """
    from orchestrator.reports.terminal.changes import print_histories
    from orchestrator.reports.terminal.console import make_console

    found = orchestrator.history(run, last=last, threshold=threshold, store=store)
    if as_json:
        print_json({"histories": found})
    else:
        print_histories(make_console(), found)

from __future__ import annotations

from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import OK, REGRESSION, FailOnDriftFlag, JsonFlag, StoreFlag, ThresholdFlag, print_json


def compare(
    base: Annotated[str, typer.Argument(help="The baseline: a run's id or its prefix, a name, or `latest`.")],
    new: Annotated[str, typer.Argument(help="The run to judge.")] = "latest",
    threshold: ThresholdFlag = "5%",
    fail_on_drift: FailOnDriftFlag = False,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Say which jobs got slower or started to fail, and what changed. Exits with 3 on a regression.

    Example: orch compare BASE latest --threshold 3%
    """
    from orchestrator.reports.terminal.changes import print_comparison
    from orchestrator.reports.terminal.console import make_console

    comparison = orchestrator.compare(base, new, threshold=threshold, fail_on_drift=fail_on_drift, store=store)
    if as_json:
        print_json(comparison.model_dump(mode="json"))
    else:
        print_comparison(make_console(), comparison)
    raise typer.Exit(REGRESSION if comparison.failures else OK)

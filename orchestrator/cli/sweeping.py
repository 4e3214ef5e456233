"""What `orch run`, `orch bench` and `orch tune` share."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from typing import Any

import typer

from orchestrator.cli.common import BAD_INPUT, JOB_FAILED, OK, print_json
from orchestrator.cli.signals import INTERRUPTED
from orchestrator.reports.terminal.console import make_console
from orchestrator.reports.terminal.progress import watching
from orchestrator.reports.terminal.tables import print_plan
from orchestrator.reports.terminal.tuning import print_candidates
from orchestrator.reports.words import printable
from orchestrator.results.baselines import nothing_compared
from orchestrator.results.types import Run
from orchestrator.sweep.scheduling.running import Interrupted


def sweep(start: Callable[..., Any], *arguments: object, as_json: bool, **keywords: object) -> Run:
    """Calls the API's function with progress on stderr. After a dry run it prints the plan, and ends the command."""
    gc.freeze()  # What has been imported so far is no garbage, and the collector would soon search it all.
    try:
        with watching() as progress:
            outcome = start(*arguments, progress=progress, **keywords)
    except Interrupted as interrupted:
        return interrupted.run
    if isinstance(outcome, Run):
        return outcome
    if as_json:
        print_json({"plan": outcome})
    elif "refused" in outcome[0]:  # Only a tuning's candidates can be refused one by one.
        print_candidates(make_console(), outcome)
    else:
        print_plan(make_console(), outcome)
    raise typer.Exit(OK)


def require_compared(run: Run) -> None:
    """Ends the command if no job matched the baseline. Stdout already holds the run, so the error goes to stderr."""
    if run.state == "finished" and run.comparison and not run.comparison.compared:
        print(printable(f"error: {nothing_compared(run.comparison)}"), file=sys.stderr)
        raise typer.Exit(BAD_INPUT)


def exit_status(run: Run) -> int:
    if run.state == "interrupted":
        return INTERRUPTED
    if run.tuning is not None:  # A candidate that fails is only one that cannot win.
        return OK if all(one.best for one in run.tuning.values()) else JOB_FAILED
    return JOB_FAILED if any(result.status == "failed" for result in run.results) else OK

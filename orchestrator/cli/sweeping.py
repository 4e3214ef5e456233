"""What `orch run` and `orch bench` do once they have a plan."""

from __future__ import annotations

import signal
from pathlib import Path

from orchestrator.cli.common import INTERRUPTED, JOB_FAILED, OK, print_json
from orchestrator.farm import run_anywhere
from orchestrator.reports.console import make_console
from orchestrator.reports.progress import watching
from orchestrator.reports.terminal import print_plan
from orchestrator.results.store import Store
from orchestrator.results.types import Run
from orchestrator.sweep.plan import Plan
from orchestrator.sweep.runner import Interrupted
from orchestrator.sweep.settings import Settings


def show_plan(plan: Plan, *, as_json: bool) -> None:
    one_of_each = {task.position: task for task in plan.tasks}.values()
    tasks = [task.describe() | ({"device": f"any of {task.pool}"} if task.pool else {}) for task in one_of_each]
    if as_json:
        print_json({"plan": tasks})
    else:
        print_plan(make_console(), tasks)


def sweep(plan: Plan, store: Path | None, settings: Settings, scheduler: str | None = None) -> Run:
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal, unless under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with Store(store, create=True) as opened, watching(plan) as observer:
        try:
            return run_anywhere(plan, opened, observer, settings, scheduler)
        except Interrupted as interrupted:
            return interrupted.run


def exit_status(run: Run) -> int:
    if run.state == "interrupted":
        return INTERRUPTED
    return JOB_FAILED if any(result.status == "failed" for result in run.results) else OK

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.common import (
    REGRESSION,
    DryRunFlag,
    InventoryFlag,
    JsonFlag,
    StoreFlag,
    ThresholdFlag,
    VerboseFlag,
    VerifyFlag,
    WaitFlag,
    seconds,
    share,
)
from orchestrator.cli.show import show_run
from orchestrator.errors import InputError


def run(
    playbook: Annotated[
        Path | None, typer.Argument(help="The jobs. Default: the inventory's `playbook:`, else a smoke test.")
    ] = None,
    inventory: InventoryFlag = None,
    device: Annotated[
        list[str] | None, typer.Option("--device", "-d", metavar="SELECTOR", help="Only these names, tags or globs.")
    ] = None,
    job: Annotated[list[str] | None, typer.Option("--job", "-j", metavar="NAME", help="Only these jobs.")] = None,
    resume: Annotated[
        str | None, typer.Option(metavar="RUN", help="Finish a run that was interrupted or killed.")
    ] = None,
    rerun_failed: Annotated[
        str | None, typer.Option(metavar="RUN", help="Run only the jobs that failed in this run.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run through this Dask scheduler's workers.")
    ] = None,
    wait: WaitFlag = "1h",
    baseline: Annotated[
        str | None, typer.Option(metavar="RUN", help="Compare with this run, and run each suspect again to confirm it.")
    ] = None,
    threshold: ThresholdFlag = "5%",
    dry_run: DryRunFlag = False,
    verify: VerifyFlag = False,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
    _verbose: VerboseFlag = False,
) -> None:
    """Run a playbook on the devices of an inventory.

    Example: orch run nightly.yaml --inventory lab.yaml --device phone
    """
    from orchestrator.cli import sweeping
    from orchestrator.results.comparison import compare_runs
    from orchestrator.results.store import Store
    from orchestrator.sweep import requests
    from orchestrator.sweep.settings import Settings

    if resume and rerun_failed:
        raise InputError("--resume and --rerun-failed cannot be combined", "Resume first, then rerun what failed.")
    with Store(store) as opened:
        if resume:
            plan = requests.plan_resume(opened, resume, inventory, playbook)
        elif rerun_failed:
            plan = requests.plan_rerun(opened, rerun_failed, inventory, playbook)
        else:
            plan = requests.plan_run(inventory or requests.DEFAULT_INVENTORY, playbook, device or [], job or [])
        settings = Settings(verify, opened.load(baseline) if baseline else None, share(threshold), seconds(wait))
    if (device and device != plan.device_selectors) or (job and job != plan.job_selectors):
        raise InputError("--device and --job differ from those of the earlier run", "Leave them out; they are stored.")
    if dry_run:
        sweeping.show_plan(plan, as_json=as_json)
        return
    finished = sweeping.sweep(plan, store, settings, scheduler)
    comparison = compare_runs(settings.baseline, finished, settings.threshold) if settings.baseline else None
    show_run(finished, as_json=as_json, details=False, comparison=comparison)
    regressed = comparison and comparison.regressions and finished.state == "finished"
    raise typer.Exit(REGRESSION if regressed else sweeping.exit_status(finished))

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import (
    REGRESSION,
    DryRunFlag,
    FailOnDriftFlag,
    InventoryFlag,
    JsonFlag,
    StoreFlag,
    ThresholdFlag,
    VerboseFlag,
    VerifyFlag,
    WaitFlag,
)
from orchestrator.cli.show import show_run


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
        str | None, typer.Option(metavar="RUN", help="Compare with this run, and confirm each suspect.")
    ] = None,
    threshold: ThresholdFlag = "5%",
    fail_on_drift: FailOnDriftFlag = False,
    dry_run: DryRunFlag = False,
    verify: VerifyFlag = False,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
    _verbose: VerboseFlag = False,
) -> None:
    """Run a playbook on the devices of an inventory.

    Example: orch run nightly.yaml --inventory lab.yaml --device phone
    """
    from orchestrator.cli.sweeping import exit_status, require_compared, sweep

    finished = sweep(
        orchestrator.run,
        playbook,
        inventory=inventory,
        devices=device or [],
        jobs=job or [],
        resume=resume,
        rerun_failed=rerun_failed,
        scheduler=scheduler,
        wait=wait,
        baseline=baseline,
        threshold=threshold,
        fail_on_drift=fail_on_drift,
        dry_run=dry_run,
        verify=verify,
        store=store,
        as_json=as_json,
    )
    show_run(finished, as_json=as_json, details=False)
    require_compared(finished)
    regressed = finished.comparison and finished.comparison.failures and finished.state == "finished"
    raise typer.Exit(REGRESSION if regressed else exit_status(finished))

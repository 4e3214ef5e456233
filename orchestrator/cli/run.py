from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.common import DryRunFlag, InventoryFlag, JsonFlag, StoreFlag, VerifyFlag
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
    dry_run: DryRunFlag = False,
    verify: VerifyFlag = False,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a playbook on the devices of an inventory.

    Example: orch run nightly.yaml --inventory lab.yaml --device phone
    """
    from orchestrator.cli import sweeping
    from orchestrator.sweep.requests import DEFAULT_INVENTORY, plan_run

    plan = plan_run(inventory or DEFAULT_INVENTORY, playbook, device or [], job or [])
    if dry_run:
        sweeping.show_plan(plan, as_json=as_json)
        return
    finished = sweeping.sweep(plan, store, verify=verify)
    show_run(finished, as_json=as_json, details=False)
    raise typer.Exit(sweeping.exit_status(finished))

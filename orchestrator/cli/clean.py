from __future__ import annotations

from typing import Annotated

import typer

from orchestrator.cli.common import JOB_FAILED, OK, InventoryFlag, JsonFlag, StoreFlag, print_json
from orchestrator.errors import InputError


def clean(
    inventory: InventoryFlag = None,
    device: Annotated[
        list[str] | None, typer.Option("--device", "-d", metavar="SELECTOR", help="Only these names, tags or globs.")
    ] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="TIME", help="Delete the runs that started longer ago than this, such as 30d.")
    ] = None,
    keep: Annotated[int | None, typer.Option(metavar="N", min=0, help="Delete all runs but the newest N.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be freed; delete nothing.")] = False,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Free space: on devices with --inventory, in the store with --older-than or --keep, else in the host's cache.

    Example: orch clean --older-than 30d --keep 10 --dry-run
    """
    from orchestrator.api.values import seconds
    from orchestrator.debug import housekeeping
    from orchestrator.reports.terminal.cleaning import print_cleaned
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.progress import notices
    from orchestrator.results.store import Store
    from orchestrator.spec.inventory import load_inventory

    if device and not inventory:
        raise InputError("--device needs an inventory", "Name one with --inventory.")
    # A bare 30 would mean seconds, and would delete every run.
    if older_than is not None and not older_than.strip()[-1:].isalpha():
        raise InputError(f"--older-than '{older_than}' has no unit", "Write it as 30d or 12h.")
    devices = load_inventory(inventory).select(device or []) if inventory else []
    cleaned = []
    if older_than is not None or keep is not None:
        age = 0 if older_than is None else seconds(older_than)
        with Store(store) as opened:
            cleaned += housekeeping.clean_runs(opened, keep or 0, age, dry_run=dry_run)
    elif not inventory:
        cleaned.append(housekeeping.clean_host_cache(dry_run=dry_run))
    cleaned += housekeeping.clean_devices(devices, notices(), dry_run=dry_run)
    if as_json:
        print_json({"dry_run": dry_run, "bytes": sum(one.bytes for one in cleaned), "cleaned": cleaned})
    else:
        print_cleaned(make_console(), cleaned, dry_run=dry_run)
    raise typer.Exit(JOB_FAILED if any(one.error for one in cleaned) else OK)

from __future__ import annotations

from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import (
    JOB_FAILED,
    OK,
    InventoryFlag,
    JsonFlag,
    VerboseFlag,
    WaitFlag,
    print_json,
)


def execute(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND...", help="A program and its arguments, or one quoted line of shell."),
    ] = None,
    inventory: InventoryFlag = None,
    device: Annotated[
        list[str] | None,
        typer.Option("--device", "-d", metavar="SELECTOR", help="Only these names, tags or globs; or a URL."),
    ] = None,
    sudo: Annotated[bool, typer.Option("--sudo", help="Run it as root.")] = False,
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="Stop it after this long. Default: 1h.", show_default=False)
    ] = "1h",
    wait: WaitFlag = "1h",
    as_json: JsonFlag = False,
    _verbose: VerboseFlag = False,
) -> None:
    """Run one command on an inventory's devices at once, under their leases.

    Example: orch exec --device boards --sudo -- systemctl restart kiosk
    """
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.executed import print_executed
    from orchestrator.reports.terminal.progress import Lines

    words = command or []
    results = orchestrator.execute(
        words[0] if len(words) == 1 else words,
        inventory=inventory,
        devices=device or [],
        sudo=sudo,
        timeout=timeout,
        wait=wait,
        progress=Lines(),
    )
    if as_json:
        print_json({"results": results})
    else:
        print_executed(make_console(), results)
    raise typer.Exit(OK if all(one.exit_status == 0 for one in results) else JOB_FAILED)

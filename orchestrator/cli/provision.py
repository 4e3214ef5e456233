from __future__ import annotations

from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import JOB_FAILED, OK, InventoryFlag, JsonFlag, VerboseFlag, WaitFlag, print_json


def provision(
    device: Annotated[str | None, typer.Argument(help="A name, tag or URL to push to. Default: only fetch.")] = None,
    platform: Annotated[
        str | None,
        typer.Option(help="linux-x86_64, linux-aarch64 or linux-armv7. Default: the device's, else the first two."),
    ] = None,
    runtime: Annotated[
        str | None, typer.Option(help="Default: onnxruntime, and each for an NPU that the device has.")
    ] = None,
    inventory: InventoryFlag = None,
    wait: WaitFlag = "1h",
    as_json: JsonFlag = False,
    _verbose: VerboseFlag = False,
) -> None:
    """Fetch a runtime for devices that lack it now, so that runs need no network. Exits with 1 if any failed.

    Example: orch provision --platform linux-aarch64
    """
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.progress import Lines
    from orchestrator.reports.terminal.tables import print_provisioned

    entries = orchestrator.provision(
        device, platform=platform, runtime=runtime, inventory=inventory, wait=wait, progress=Lines()
    )
    if as_json:
        print_json({"environments": entries})
    else:
        print_provisioned(make_console(), entries)
    raise typer.Exit(JOB_FAILED if any(entry.error for entry in entries) else OK)

from __future__ import annotations

from functools import partial
from typing import Annotated

import typer

from orchestrator.cli.common import JOB_FAILED, OK, InventoryFlag, JsonFlag, VerboseFlag, print_json


def doctor(
    device: Annotated[str | None, typer.Argument(help="A name, tag or URL. Default: every device.")] = None,
    inventory: InventoryFlag = None,
    as_json: JsonFlag = False,
    _verbose: VerboseFlag = False,
) -> None:
    """Say what stops a device from working, and how to fix it. Exits with 1 if a check failed.

    Example: orch doctor adb://SERIAL
    """
    from orchestrator.debug.doctor import examine
    from orchestrator.host.threads import on_devices
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.progress import notices
    from orchestrator.reports.terminal.tables import print_checks
    from orchestrator.sweep.planning.lookup import find_devices

    devices = find_devices(device, inventory)
    observer = notices()
    examined = on_devices(partial(examine, one, partial(observer.notice, one.name)) for one in devices)
    checks = {one.name: found for one, found in zip(devices, examined, strict=True)}
    if as_json:
        print_json({"devices": [{"name": name, "checks": each} for name, each in checks.items()]})
    else:
        print_checks(make_console(), checks)
    raise typer.Exit(JOB_FAILED if any(one.status == "failed" for each in checks.values() for one in each) else OK)

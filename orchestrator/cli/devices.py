from __future__ import annotations

import orchestrator
from orchestrator.cli.common import InventoryFlag, JsonFlag, VerboseFlag, print_json


def devices(inventory: InventoryFlag = None, as_json: JsonFlag = False, _verbose: VerboseFlag = False) -> None:
    """Reach an inventory's devices and say what each is. With no inventory: this machine and the attached phones.

    Example: orch devices --inventory lab.yaml
    """
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.progress import Lines
    from orchestrator.reports.terminal.tables import print_devices

    found = orchestrator.list_devices(inventory, progress=Lines())
    if as_json:
        print_json({"devices": found})
    else:
        print_devices(make_console(), found)

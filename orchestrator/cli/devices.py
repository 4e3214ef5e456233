from __future__ import annotations

from orchestrator.cli.common import InventoryFlag, JsonFlag, VerboseFlag, print_json


def devices(inventory: InventoryFlag = None, as_json: JsonFlag = False, _verbose: VerboseFlag = False) -> None:
    """Reach an inventory's devices and say what each is. With no inventory: this machine and the attached phones.

    Example: orch devices --inventory lab.yaml
    """
    from orchestrator.reports.console import make_console
    from orchestrator.reports.progress import Lines
    from orchestrator.reports.terminal import print_devices
    from orchestrator.spec.inventory import load_inventory
    from orchestrator.sweep.requests import discover
    from orchestrator.sweep.survey import survey

    found = survey(load_inventory(inventory).devices if inventory else discover(), Lines())
    if as_json:
        print_json({"devices": found})
    else:
        print_devices(make_console(), found)

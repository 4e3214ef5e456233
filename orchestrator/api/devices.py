"""Looking at devices."""

from __future__ import annotations

from orchestrator.api.verbose import logging_commands
from orchestrator.debug.status import statuses
from orchestrator.reports.events import OnEvent, observer_for
from orchestrator.results.types import DeviceStatus
from orchestrator.spec.document import Source
from orchestrator.spec.inventory import load_inventory
from orchestrator.sweep.planning.lookup import discover


def list_devices(
    inventory: Source | None = None, *, verbose: bool = False, progress: OnEvent | None = None
) -> list[DeviceStatus]:
    """Reach each device of an inventory; without one, this machine and the attached phones."""
    with logging_commands(verbose):
        return statuses(
            discover() if inventory is None or inventory == "" else load_inventory(inventory).devices,
            observer_for(progress),
        )

"""A device against its row of the accelerator table. The table may lag behind the vendors, so these only warn."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.devices.abi import platforms_of
from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.preflight.binaries import FolderView
from orchestrator.devices.preflight.survey import Survey
from orchestrator.results.types import Facts


def npu_warnings(row: Accelerator, folder: FolderView, survey: Survey, facts: Facts) -> Iterator[str]:
    if not set(platforms_of(facts.os, facts.abi)) & set(row.platforms):
        yield f"{row.name} is known to run on {', '.join(row.platforms)}, but the device is {facts.os}/{facts.abi}"
    chip = row.chip_of(facts.soc)
    if facts.soc and not chip and not row.is_card:
        instead = f" It has {facts.accelerators[0]}." if facts.accelerators else ""
        yield f"{row.name} is known to drive {', '.join(row.chips)}, but the device's chip is {facts.soc}.{instead}"
    if row.needs_root and not facts.root:
        yield f"{row.name} needs root. Run 'adb root', or log in as root."

    def is_there(name: str) -> bool:
        return name in survey.libraries or bool(folder.anywhere(name))

    if absent := [choice for choice in row.ddk if not any(map(is_there, choice.split(" or ")))]:
        yield f"{row.name} may need {', '.join(absent)}, which neither the kit nor the device has"
    if absent := [node for node, state in survey.nodes.items() if state == "absent"]:
        yield f"the device has no {', '.join(absent)}. Load the driver of {row.name}."
    if denied := [node for node, state in survey.nodes.items() if state == "denied"]:
        yield f"this user cannot open {', '.join(denied)}. Join the group that owns it, or log in as root."
    expected = row.driver_versions.get(chip or "")
    if expected and survey.driver_version and not f"{survey.driver_version}.".startswith(f"{expected}."):
        yield f"the NPU driver is {survey.driver_version}, but the libraries of {row.name} expect {expected} on {chip}"

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.common import VerboseFlag
from orchestrator.cli.job_flags import ShapeFlag
from orchestrator.errors import InputError


def init(
    urls: Annotated[list[str] | None, typer.Argument(help="More devices, such as ssh://USER@HOST.")] = None,
    kit: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A Paddle Lite build tree, or a folder of programs.")
    ] = None,
    model: Annotated[
        str, typer.Option(help="The playbook's model. Default: builtin:mobilenet_v1.", show_default=False)
    ] = "builtin:mobilenet_v1",
    shape: ShapeFlag = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the files if they exist.")] = False,
    _verbose: VerboseFlag = False,
) -> None:
    """Write lab.yaml and playbook.yaml here, for this machine, the attached phones and any URLs.

    Example: orch init ssh://pi@board --kit ~/Paddle-Lite
    """
    from orchestrator.api.values import inputs_from
    from orchestrator.debug.starter import INVENTORY, PLAYBOOK, inventory_text, playbook_text, starting_inputs
    from orchestrator.debug.status import statuses
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.progress import notices
    from orchestrator.reports.terminal.tables import print_devices
    from orchestrator.sweep.planning.lookup import device_at, discover

    if not force and (existing := [name for name in (INVENTORY, PLAYBOOK) if os.path.lexists(name)]):
        raise InputError(f"{existing[0]} exists already", "Move it away, or replace it with --force.")
    if kit and not os.path.isdir(os.path.expanduser(kit)):
        raise InputError(f"the kit {kit} is not a folder", "Name the folder that holds its programs.")
    inputs, guessed = starting_inputs(model, inputs_from(shape=shape))
    devices = {str(device.spec.url): device for device in [*map(device_at, urls or []), *discover()]}
    found = statuses(list(devices.values()), notices())
    Path(INVENTORY).write_text(inventory_text(found, str(kit) if kit else None), encoding="utf-8")
    Path(PLAYBOOK).write_text(playbook_text(model, inputs, guessed=guessed), encoding="utf-8")
    console = make_console()
    print_devices(console, found)
    console.print(f"\nwrote {INVENTORY} and {PLAYBOOK}; next: `orch doctor`, then `orch run`")
    if guessed:
        console.print(f"the model's shapes are dynamic, so check the guesses under 'inputs' in {PLAYBOOK}")

"""Looking at devices, and looking after them."""

from __future__ import annotations

import secrets
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from orchestrator.api.values import seconds
from orchestrator.api.verbose import logging_commands
from orchestrator.debug.executing import Execution
from orchestrator.debug.leasing import leased
from orchestrator.debug.status import statuses
from orchestrator.devices.remote.commands import sudo_password
from orchestrator.errors import InputError
from orchestrator.host.threads import on_devices
from orchestrator.reports.events import OnEvent, observer_for
from orchestrator.results.store import Store
from orchestrator.results.types import DeviceStatus, Executed, Provisioned
from orchestrator.spec.document import Source
from orchestrator.spec.inventory import Device, load_inventory
from orchestrator.sweep.planning.lookup import DEFAULT_INVENTORY, device_at, discover, find_devices, is_url
from orchestrator.sweep.settings import WAIT_S


def list_devices(
    inventory: Source | None = None, *, verbose: bool = False, progress: OnEvent | None = None
) -> list[DeviceStatus]:
    """Reach each device of an inventory; without one, this machine and the attached phones."""
    with logging_commands(verbose):
        return statuses(
            discover() if inventory is None or inventory == "" else load_inventory(inventory).devices,
            observer_for(progress),
        )


def execute(
    command: str | Sequence[str],
    *,
    inventory: Source | None = None,
    devices: str | Sequence[str] = (),
    sudo: bool = False,
    timeout: float | str = "1h",
    wait: float | str = WAIT_S,
    verbose: bool = False,
    progress: OnEvent | None = None,
) -> list[Executed]:
    """Run a command on devices at once, under their leases, as `orch exec` does.

    Text is a line for the device's shell, and a list is a program with its arguments. A failure is a result.
    """
    line = command if isinstance(command, str) else shlex.join(map(str, command))
    if not line.strip():
        raise InputError("there is no command to run", "Write it last, as in `orch exec -- uptime`.")
    if "\0" in line or any("\ud800" <= character <= "\udfff" for character in line):
        raise InputError("the command holds a NUL, or bytes that are not UTF-8", "Write those with printf's escapes.")
    if seconds(timeout) <= 0:
        raise InputError("the timeout must be more than 0", "Write it as 90 or 10m.")
    execution = Execution(line, sudo, seconds(timeout), seconds(wait), observer_for(progress))
    chosen = _choose([devices] if isinstance(devices, str) else devices, inventory)
    with logging_commands(verbose):
        return execution.run(chosen)


def provision(
    device: str | None = None,
    *,
    platform: str | None = None,
    runtime: str | None = None,
    inventory: Source | None = None,
    wait: float | str = WAIT_S,
    verbose: bool = False,
    progress: OnEvent | None = None,
) -> list[Provisioned]:
    """Fetch environments into the host's cache, as `orch provision` does, and push them to the devices selected."""
    from orchestrator.debug.provisioning import Provisioning

    provisioning = Provisioning(runtime, platform, observer_for(progress))
    if device is None:
        return provisioning.fetch()
    chosen = find_devices(device, None) if inventory is None else _choose([device], inventory)
    with Store() as store, logging_commands(verbose):
        pushes = on_devices(partial(provisioning.push, one, store, seconds(wait)) for one in chosen)
        return [entry for push in pushes for entry in push]


@contextmanager
def connect(
    device: str, *, inventory: Source | None = None, wait: float | str = WAIT_S, progress: OnEvent | None = None
) -> Iterator[Any]:
    """Hold a device's lease, and give a `fabric.Connection` for ssh or an `adbutils.AdbDevice` for adb.

    `device` is a URL, or selects one device of the inventory.
    """
    chosen, *others = _choose([device], inventory)
    if others:
        raise InputError(f"'{device}' selects {1 + len(others)} devices", f"Name one, such as {chosen.name}.")
    spec = chosen.spec
    spec.require_within_reach()
    notify = partial(observer_for(progress).notice, chosen.name)
    if spec.url.scheme == "ssh":
        from orchestrator.transports.clients.ssh import fabric_connection

        client = fabric_connection(spec.url, spec.login, spec.via, sudo_password(spec, required=False), notify)
    elif spec.url.scheme == "adb":
        from orchestrator.transports.clients.adb import adb_device

        client = adb_device(spec.url, spec.login, spec.via, notify)
    else:
        raise InputError(f"'{chosen.name}' is this machine, which has no connection", "Use orchestrator.execute().")
    with leased(chosen, f"connect-{secrets.token_hex(3)}", notify, seconds(wait)), client as opened:
        yield opened


def _choose(selectors: Sequence[str], inventory: Source | None) -> list[Device]:
    """Nothing is discovered: a command must never land on this machine, or on a stray phone, by default."""
    named = [selector for selector in selectors if not is_url(selector)]
    by_url = [device_at(selector) for selector in dict.fromkeys(selectors) if is_url(selector)]
    if by_url and not named:
        return by_url
    return [*load_inventory(DEFAULT_INVENTORY if inventory is None else inventory).select(named), *by_url]

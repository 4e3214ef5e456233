"""Run a command on a device and stream bytes in and out, over adb, ssh or nothing at all.

paramiko and adbutils are slow to import, so each is imported only when its scheme is used.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection
from functools import partial

from orchestrator.lazy import putting_off
from orchestrator.transports.address import Address, Login
from orchestrator.transports.base import Transport
from orchestrator.transports.local import LocalTransport
from orchestrator.transports.operation import CONNECT_TIMEOUT, Operation


def import_client(address: Address) -> None:
    """Imports the slow part of what `connect` needs for this address."""
    if address.scheme == "ssh" and "paramiko" not in sys.modules:
        # Half of paramiko's import is invoke, for a way of reading ssh's configuration that orch does not use.
        with putting_off("invoke"):
            import paramiko  # noqa: F401


def connect(
    address: Address,
    login: Login,
    *,
    via: Address | None,
    scratch: str,
    notify: Callable[[str], None],
    withheld: Collection[str] = (),
) -> Transport:
    """Reach a device, or raise `DeviceError`.

    `via` is an ssh jump host, or the PC that a phone is plugged into. `scratch` is a shell expression for a folder on
    the device, which old adb devices need. `notify` hears of side effects: a recorded host key, a started adb server.
    `withheld` names the variables that this machine's commands must not inherit.
    """
    if address.scheme == "local":
        return LocalTransport(str(address), withheld)
    operation = Operation(str(address), CONNECT_TIMEOUT)

    def reach() -> Transport:
        import_client(address)
        if address.scheme == "ssh":
            from orchestrator.transports.ssh.gateway import open_chain
            from orchestrator.transports.ssh.transport import SshTransport

            return SshTransport(str(address), partial(open_chain, address, login, via, notify), operation)

        from orchestrator.transports.adb.attach import attach

        return attach(address, login, via, scratch, notify, operation)

    return operation.run(reach)


def attached_phones() -> list[tuple[str, str]]:
    """The serial and state of each phone that a running adb server knows, usable or not. Never starts a server."""
    operation = Operation("the adb server", CONNECT_TIMEOUT)

    def ask() -> list[tuple[str, str]]:
        from orchestrator.transports.adb.server import DirectServer

        server = DirectServer()
        return list(server.phones(operation).items()) if server.is_running() else []

    return operation.run(ask)

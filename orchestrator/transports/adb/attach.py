"""Finds a phone's adb server, and picks the protocol that the phone speaks."""

from __future__ import annotations

from collections.abc import Callable

from orchestrator.transports.adb.phone import Phone
from orchestrator.transports.adb.server import DirectServer, Server, TunnelledServer
from orchestrator.transports.adb.shell import AdbTransport
from orchestrator.transports.adb.spool import SpoolingTransport
from orchestrator.transports.address import Address, Login
from orchestrator.transports.operation import Operation


def attach(
    address: Address,
    login: Login,
    via: Address | None,
    scratch: str,
    notify: Callable[[str], None],
    operation: Operation,
) -> AdbTransport:
    phone = Phone(find_server(login, via, notify, operation), address.host)
    phone.make_ready(operation)
    if not phone.has_feature("shell_v2", operation):
        return SpoolingTransport(str(address), phone, scratch, operation)
    phone.open("sync:", operation).close()  # The server lists a frozen device as ready, so ask the device itself.
    return AdbTransport(str(address), phone)


def find_server(login: Login, via: Address | None, notify: Callable[[str], None], operation: Operation) -> Server:
    if via:
        from orchestrator.transports.ssh.config import route
        from orchestrator.transports.ssh.gateway import Gateway

        return TunnelledServer(str(via), Gateway(route(via, login, None), notify, operation))
    server = DirectServer()
    server.start_if_ours(notify, operation)
    return server

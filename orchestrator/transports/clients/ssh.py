"""A `fabric.Connection` that logs in as a sweep does. On its own, fabric would accept any host key."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import fabric
import paramiko

from orchestrator.transports.address import Address, Login
from orchestrator.transports.operation import CONNECT_TIMEOUT, Operation, unreachable
from orchestrator.transports.ssh.chain import Chain
from orchestrator.transports.ssh.gateway import open_chain


class _Password(str):
    """fabric writes its settings to its debug log."""

    def __repr__(self) -> str:
        return "'***'"


class _Client(paramiko.SSHClient):
    """fabric connects again whenever it finds the link closed, and each time it comes through here."""

    def __init__(self, peer: str, open_chain: Callable[[Operation], Chain]) -> None:
        super().__init__()
        self._peer, self._open_chain = peer, open_chain
        self._chain: Chain | None = None
        self.is_leased = True

    def connect(self, *_: Any, **__: Any) -> None:
        if not self.is_leased:
            raise unreachable(
                f"the lease on {self._peer} was given back", "Use the connection inside its `with` block."
            )
        self.close()
        operation = Operation(self._peer, CONNECT_TIMEOUT)
        self._chain = operation.run(partial(self._open_chain, operation))
        self._transport = self._chain.session

    def close(self) -> None:
        if self._chain:
            self._chain.close()
            self._chain = None


@contextmanager
def fabric_connection(
    address: Address, login: Login, via: Address | None, sudo_password: str | None, notify: Callable[[str], None]
) -> Iterator[fabric.Connection]:
    # No file of fabric's or ssh's is read here, since the route to the device is orch's to choose.
    settings = {} if sudo_password is None else {"sudo": {"password": _Password(sudo_password)}}
    config = fabric.Config(overrides=settings, ssh_config=paramiko.SSHConfig(), lazy=True)
    client = _Client(str(address), partial(open_chain, address, login, via, notify))
    with closing(client), fabric.Connection(address.host, port=address.port, config=config) as connection:
        connection.client = client
        try:
            connection.open()
            connection.user = connection.transport.get_username()
            yield connection
        finally:
            client.is_leased = False

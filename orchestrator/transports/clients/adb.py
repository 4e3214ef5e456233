"""An `adbutils.AdbDevice` on the adb server that a sweep would use, which may be on another PC."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from orchestrator.transports.adb.attach import find_server
from orchestrator.transports.adb.conversation import Conversation
from orchestrator.transports.adb.server import Server
from orchestrator.transports.address import Address, Login
from orchestrator.transports.operation import CONNECT_TIMEOUT, Operation, unreachable

# isort: split
# This comes after orch's adb package, which first clears a variable that would make the import fail.
from adbutils import AdbClient, AdbDevice


class _Client(AdbClient):  # type: ignore[misc]
    """The base class dials a TCP port, and starts a local server whenever that fails."""

    def __init__(self, peer: str, server: Server) -> None:
        super().__init__()
        self._peer, self._server = peer, server
        self.is_leased = True

    def make_connection(self, timeout: float | None = None) -> Conversation:
        if not self.is_leased:
            raise unreachable(f"the lease on {self._peer} was given back", "Use the device inside its `with` block.")
        operation = Operation(self._peer, CONNECT_TIMEOUT)
        conversation = operation.run(partial(self._server.open, operation))
        conversation.conn.settimeout(timeout)
        return conversation


@contextmanager
def adb_device(
    address: Address, login: Login, via: Address | None, notify: Callable[[str], None]
) -> Iterator[AdbDevice]:
    operation = Operation(str(address), CONNECT_TIMEOUT)
    with closing(operation.run(partial(find_server, login, via, notify, operation))) as server:
        client = _Client(str(address), server)
        try:
            yield AdbDevice(client, address.host)
        finally:
            client.is_leased = False

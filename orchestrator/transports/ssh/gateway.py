"""One ssh connection to a lab PC or jump host, shared by all the devices behind it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import paramiko

from orchestrator.errors import DeviceError
from orchestrator.transports.address import Address, Login
from orchestrator.transports.operation import CONNECT_TIMEOUT, Operation
from orchestrator.transports.ssh.chain import Chain
from orchestrator.transports.ssh.config import Hop, route

_ANSWER_S = 10


@dataclass
class _Shared:
    users: set[Gateway] = field(default_factory=set)
    chain: Chain | None = None
    connecting: threading.Lock = field(default_factory=threading.Lock)


_SHARED: dict[object, _Shared] = {}
_LOCK = threading.Lock()


class Gateway:
    """One user's share of the connection. As with OpenSSH's ControlMaster, whoever needs it first logs in."""

    def __init__(self, hops: Sequence[Hop], notify: Callable[[str], None], operation: Operation) -> None:
        # Other devices rely on this connection, so no device's setting may waive the check of its host keys.
        self._hops = [replace(hop, accept_any_host_key=False) for hop in hops]
        self._notify = notify
        self._key = tuple((str(hop), hop.known_as, hop.proxy_command) for hop in hops)
        with _LOCK:
            self._shared = _SHARED.setdefault(self._key, _Shared())
            self._shared.users.add(self)
        operation.on_failure(self.close)

    def tunnel(self, host: str, port: int, operation: Operation) -> paramiko.Channel:
        """As `Chain.tunnel`. If the connection turns out to have dropped, it is made again, once."""
        chain = self._chain(operation)
        operation.on_failure(threading.Thread(target=_close_if_silent, args=(chain,), daemon=True).start)
        try:
            return chain.tunnel(host, port)
        except ConnectionRefusedError:
            raise
        except (paramiko.SSHException, OSError, EOFError):
            chain.close()
            return self._chain(operation).tunnel(host, port)

    def close(self) -> None:
        with _LOCK:
            if self._shared.users == {self}:
                del _SHARED[self._key]
            self._shared.users.discard(self)
        self._close_if_unused()

    def _chain(self, operation: Operation) -> Chain:
        shared = self._shared
        with shared.connecting:
            operation.pause(0)  # It may have run out of time while another user was trying.
            if shared.chain is None or not shared.chain.session.is_active():
                if shared.chain:
                    shared.chain.close()
                # An operation of its own, so that this user's later failure does not hang up on the others.
                own = Operation(str(self._hops[-1]), CONNECT_TIMEOUT)
                shared.chain = own.run(partial(Chain().open, self._hops, self._notify, own))
                self._close_if_unused()
            return shared.chain

    def _close_if_unused(self) -> None:
        if self._shared.chain and not self._shared.users:
            self._shared.chain.close()


def _close_if_silent(chain: Chain) -> None:
    """After a failure, tell a dead device from a dead PC, whose connection can look open for many minutes."""

    def ask() -> None:
        with suppress(paramiko.SSHException):  # A refusal is an answer too.
            chain.session.open_session().close()

    try:
        Operation("the host in between", _ANSWER_S).run(ask)
    except DeviceError:
        chain.close()


def open_chain(
    address: Address, login: Login, via: Address | None, notify: Callable[[str], None], operation: Operation
) -> Chain:
    """A board's own connection, inside the shared one if it has a jump host."""
    *jumps, board = route(address, login, via)
    return Chain(Gateway(jumps, notify, operation) if jumps else None).open([board], notify, operation)

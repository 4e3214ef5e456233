"""Opens an ssh connection hop by hop, checking each host key before any credential is sent."""

from __future__ import annotations

import random
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

import paramiko

from orchestrator.transports.operation import Operation, reason, unreachable
from orchestrator.transports.ssh import hostkeys
from orchestrator.transports.ssh.auth import log_in, read_password
from orchestrator.transports.ssh.config import Hop
from orchestrator.transports.ssh.session import SshSession

_KEEPALIVE = 15
_DIAL_TIMEOUT = 10  # It applies to each of a name's addresses, so that a dead IPv6 route leaves time for IPv4.
_RETRY_PAUSES = (0.1, 0.3, 0.9, 1.8)  # sshd and dropbear drop some of a burst of connections.
_CHECK_ADDRESS = "Check the address and port, and that the device is on and runs an ssh server."


class Tunneller(Protocol):
    """A host in between, which makes TCP connections on our behalf."""

    def tunnel(self, host: str, port: int, operation: Operation) -> paramiko.Channel: ...

    def close(self) -> None: ...


class Chain:
    """A chain of sessions, each tunnelled through the one before, and the first through `gateway` if there is one."""

    def __init__(self, gateway: Tunneller | None = None) -> None:
        self._gateway = gateway
        self._sessions: list[SshSession] = []
        self._proxies: list[subprocess.Popen[bytes]] = []

    @property
    def session(self) -> SshSession:
        return self._sessions[-1]

    def tunnel(self, host: str, port: int) -> paramiko.Channel:
        """A TCP connection made from the far end. Raises `ConnectionRefusedError` if that end cannot make it."""
        try:
            return self.session.open_channel("direct-tcpip", (host, port), ("127.0.0.1", 0))
        except paramiko.SSHException as error:
            if not self.session.is_active():
                raise
            raise ConnectionRefusedError("nothing answers there, or the host in between forbids forwarding") from error

    def close(self) -> None:
        if self._gateway:
            self._gateway.close()
        # The outermost closes first, because a goodbye through a frozen tunnel would block.
        for session in self._sessions:
            with suppress(OSError, EOFError):
                session.close()
        for proxy in self._proxies:
            proxy.kill()
            proxy.wait()

    def open(self, hops: Sequence[Hop], notify: Callable[[str], None], operation: Operation) -> Chain:
        operation.on_failure(self.close)
        for hop in hops:
            self._extend(hop, notify, operation)
        return self

    def _extend(self, hop: Hop, notify: Callable[[str], None], operation: Operation) -> None:
        password = read_password(hop)
        session = self._handshake(hop, operation)
        self._sessions.append(session)
        hostkeys.verify(hop, session.get_remote_server_key(), notify)
        log_in(session, hop, password)
        session.set_keepalive(_KEEPALIVE)

    def _handshake(self, hop: Hop, operation: Operation) -> SshSession:
        key_types = hostkeys.known_types(hop)
        session_type = _legacy_session() if hop.legacy else SshSession
        pauses = list(_RETRY_PAUSES)
        while True:
            sock = self._dial(hop, operation)
            operation.on_failure(sock.close)
            session = session_type(sock, key_types)
            try:
                session.start_client()
                return session
            except paramiko.ssh_exception.IncompatiblePeer as error:
                fix = "For an old board, set `legacy_ssh: true` on the device. It does not apply to jump hosts."
                message = f"{hop} offers only algorithms that are turned off: {error}"
                raise unreachable(message, "Update its ssh server." if hop.legacy else fix) from error
            except (paramiko.SSHException, OSError, EOFError) as error:
                if session.remote_version:
                    raise
                if not pauses:
                    fix = "Check its ProxyCommand." if self._uses_proxy(hop) else _CHECK_ADDRESS
                    raise unreachable(f"{hop} closed the connection without an ssh greeting", fix) from error
            operation.pause(pauses.pop(0) * random.uniform(0.5, 1.5))

    def _dial(self, hop: Hop, operation: Operation) -> socket.socket | paramiko.Channel:
        try:
            if self._sessions:
                return self.tunnel(hop.host, hop.port)
            if self._gateway:
                return self._gateway.tunnel(hop.host, hop.port, operation)
            if self._uses_proxy(hop):
                return self._start_proxy(hop, operation)
            sock = socket.create_connection((hop.host, hop.port), _DIAL_TIMEOUT)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # This saves 40 ms a command.
            return sock
        except OSError as error:
            raise unreachable(f"cannot reach {hop}: {reason(error)}", _CHECK_ADDRESS) from error

    def _uses_proxy(self, hop: Hop) -> bool:
        return bool(hop.proxy_command) and not self._sessions and not self._gateway

    def _start_proxy(self, hop: Hop, operation: Operation) -> socket.socket:
        """paramiko's own ProxyCommand uses no shell, and spins when the command exits."""
        ours, theirs = socket.socketpair()
        with theirs:
            argv = ["sh", "-c", f"exec {hop.proxy_command}"]
            end = theirs.fileno()
            proxy = subprocess.Popen(argv, stdin=end, stdout=end, stderr=subprocess.DEVNULL, start_new_session=True)
        self._proxies.append(proxy)
        operation.on_failure(proxy.kill)
        return ours


def _legacy_session() -> type[SshSession]:
    """It builds on paramiko's private names, so it is imported only for a board that asks for it."""
    try:
        from orchestrator.transports.ssh.legacy import LegacySession
    except (ImportError, AttributeError) as error:
        problem = f"legacy_ssh does not work with paramiko {paramiko.__version__}: {error}"
        raise unreachable(problem, "Upgrade orch, or install an earlier paramiko.") from error
    return LegacySession

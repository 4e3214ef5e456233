"""paramiko's connection, tuned for orch."""

from __future__ import annotations

import logging
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import paramiko
from paramiko.common import cMSG_CHANNEL_CLOSE

from orchestrator.transports.operation import Operation, unreachable
from orchestrator.transports.ssh.bulk import BatchingPacketizer

# paramiko logs a traceback for each failure that it also raises, and the exception is enough.
_LOG = logging.getLogger(__name__)
_LOG.setLevel(logging.CRITICAL)

_FASTEST_CIPHER = "aes128-gcm@openssh.com"
_PAUSES_S = (0, 0.02, 0.1, 0.5, 2, 0)  # One follows each refusal of a session.


class SshSession(paramiko.Transport):
    """An encrypted connection to one server."""

    def __init__(self, sock: Any, known_key_types: Collection[str]) -> None:
        super().__init__(sock, packetizer_class=BatchingPacketizer)
        self.set_log_channel(_LOG.name)
        self.banner_timeout = self.handshake_timeout = self.auth_timeout = 3600  # The operation holds the deadline.
        self._spare: paramiko.Channel | None = None
        options = self.get_security_options()
        options.ciphers = sorted(options.ciphers, key=lambda name: name != _FASTEST_CIPHER)
        options.key_types = sorted(options.key_types, key=lambda name: _key_type(name) not in known_key_types)

    def signers(self, key: paramiko.PKey) -> Iterator[paramiko.PKey]:
        """The key once for each way in which it can sign for this server."""
        accepted = self.server_extensions.get("server-sig-algs", b"rsa-sha2")  # type: ignore[attr-defined]
        # paramiko drops the connection over an RSA key that the server cannot take.
        if not key.get_name().startswith("ssh-rsa") or b"rsa-sha2" in accepted:
            yield key

    def open_spare(self) -> None:
        """Open the next command's channel ahead of time, which saves that command a round trip."""
        if "OpenSSH" in self.remote_version:  # dropbear closes an idle channel when another one's command exits.
            with suppress(paramiko.SSHException, OSError, EOFError):  # A server may allow only one at a time.
                self._spare = self.open_session()

    def take_channel(self, operation: Operation) -> paramiko.Channel:
        """A server that allows one session at a time refuses the next until it has freed the last."""
        spare = self._spare
        self._spare = None
        if spare and not spare.closed:
            return spare
        for pause in _PAUSES_S:
            with suppress(paramiko.ChannelException):
                return self.open_session()
            operation.pause(pause)
        raise unreachable(f"{operation.peer} refused to open a session", "Check 'MaxSessions' in its sshd_config.")

    def open_channel(self, *args: Any, **kwargs: Any) -> paramiko.Channel:
        channel = super().open_channel(*args, **kwargs)
        channel.transport = _ChannelGate(self)  # type: ignore[assignment]
        return channel


class _ChannelGate:
    """A channel's view of its session, which lets nothing out after the channel's goodbye.

    paramiko checks that a channel is open and sends a moment later. If the command exits in between, the late message
    names a channel that is gone, and the server drops the whole connection.
    """

    def __init__(self, session: Any) -> None:
        self._session = session
        self._lock = threading.Lock()
        self._open = True

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def _send_user_message(self, message: paramiko.Message) -> None:
        with self._lock:
            if self._open:
                self._open = not message.asbytes().startswith(cMSG_CHANNEL_CLOSE)
                self._session._send_user_message(message)


def _key_type(algorithm: str) -> str:
    return "ssh-rsa" if algorithm.startswith("rsa-sha2") else algorithm

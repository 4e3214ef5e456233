"""paramiko's connection, tuned for orch."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator
from typing import Any

import paramiko
from paramiko.common import cMSG_CHANNEL_REQUEST

# paramiko logs a traceback for each failure that it also raises, and the exception is enough.
_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())
_LOG.propagate = False

_FASTEST_CIPHER = "aes128-gcm@openssh.com"


class Session(paramiko.Transport):
    """An encrypted connection to one server."""

    def __init__(self, sock: Any, known_key_types: Collection[str]) -> None:
        super().__init__(sock)
        self.set_log_channel(_LOG.name)
        self.banner_timeout = self.handshake_timeout = self.auth_timeout = 3600  # the operation holds the deadline
        options = self.get_security_options()
        options.ciphers = sorted(options.ciphers, key=lambda name: name != _FASTEST_CIPHER)
        options.key_types = sorted(options.key_types, key=lambda name: _key_type(name) not in known_key_types)

    def signers(self, key: paramiko.PKey) -> Iterator[paramiko.PKey]:
        """The key once for each way in which it can sign for this server."""
        accepted = self.server_extensions.get("server-sig-algs", b"rsa-sha2")  # type: ignore[attr-defined]
        if key.get_name() != "ssh-rsa" or b"rsa-sha2" in accepted:  # else paramiko would drop the connection
            yield key

    def terminate(self, channel: paramiko.Channel) -> None:
        """Close a channel and stop its command, which would otherwise keep one of the server's ten slots."""
        if not channel.closed:
            request = paramiko.Message()
            request.add_byte(cMSG_CHANNEL_REQUEST)
            request.add_int(channel.remote_chanid)
            request.add("signal", False, "TERM")
            self._send_user_message(request)  # type: ignore[attr-defined]
        channel.close()


def _key_type(algorithm: str) -> str:
    return "ssh-rsa" if algorithm.startswith("rsa-sha2") else algorithm

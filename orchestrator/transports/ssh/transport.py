"""Runs commands on the channels of one ssh connection."""

from __future__ import annotations

import re
import secrets
from functools import partial

import paramiko

from orchestrator.transports.base import Sink
from orchestrator.transports.common import BaseTransport
from orchestrator.transports.operation import Operation, unreachable
from orchestrator.transports.ssh.link import Link
from orchestrator.transports.streams import STDERR_LIMIT, Streams, drain


class SshTransport(BaseTransport):
    def __init__(self, peer: str, link: Link) -> None:
        super().__init__(peer)
        self._link = link

    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        marker = f"orch-{secrets.token_hex(8)}"
        stdout, stderr = _AfterMarker(marker, streams.stdout), _AfterMarker(marker, streams.stderr)
        channel = self._open_channel(operation)
        operation.on_failure(partial(self._link.session.terminate, channel))
        channel.exec_command(_wrap(command, marker))
        streams.feed(channel.sendall, channel.shutdown_write)
        errors = operation.spawn(partial(drain, channel.recv_stderr, stderr))
        drain(channel.recv, stdout)
        errors.join()
        status = channel.recv_exit_status()
        # sshd may send the status ahead of the last output, so it takes both to know that nothing was lost.
        if status < 0 or not channel.eof_received:
            raise unreachable(f"the link to {self.peer} was lost before the command ended")
        channel.close()
        if not stdout.started:
            said = (stdout.skipped + stderr.skipped).decode(errors="replace").strip()[-300:] or f"status {status}"
            fix = "Log in with ssh and check that the account has a working shell and an unexpired password."
            raise unreachable(f"the login on {self.peer} did not start sh: {said}", fix)
        return status

    def close(self) -> None:
        super().close()
        self._link.close()

    def _open_channel(self, operation: Operation) -> paramiko.Channel:
        while True:
            try:
                return self._link.session.open_session()
            except paramiko.SSHException:
                if not self._link.session.is_active():
                    raise
            operation.pause(0.05)  # the server's slots are all taken


def _wrap(command: str, marker: str) -> str:
    """One line that any login shell, csh and fish included, hands to sh unchanged.

    The outer sh marks where the rc files' chatter ends, and turns a death by signal into a status.
    """
    escaped = re.sub(r"""['"\\$`!%\n]""", lambda match: f"\\{ord(match[0]):03o}", command)
    return f"""exec sh -c 'echo {marker}; echo {marker} >&2; sh -c "$(printf " {escaped}")"; exit $?'"""


class _AfterMarker:
    """A sink that passes on only what follows the marker's line."""

    def __init__(self, marker: str, deliver: Sink) -> None:
        self.started = False
        self.skipped = b""
        self._line = f"{marker}\n".encode()
        self._deliver = deliver

    def __call__(self, data: bytes) -> None:
        if not self.started:
            before, found, data = (self.skipped + data).partition(self._line)
            self.skipped, self.started = before[-STDERR_LIMIT:], bool(found)
        if data:
            self._deliver(data)

"""Runs commands over ssh."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from functools import partial

from orchestrator.transports.base import Sink
from orchestrator.transports.common import BaseTransport
from orchestrator.transports.operation import Operation, unreachable
from orchestrator.transports.ssh.bulk import BATCH, send_all
from orchestrator.transports.ssh.chain import Chain
from orchestrator.transports.ssh.session import SshSession
from orchestrator.transports.streams import STDERR_LIMIT, Streams, drain
from orchestrator.transports.terminal import OPENING_S, Terminal, relay, terminal_type

# Inside single quotes, csh or fish would alter these characters and a newline, so they travel outside as arguments.
_AWKWARD = r"""sh "'" \\ \!"""
_ESCAPES = str.maketrans({"'": "${1}", "\\": "${2}", "!": "${3}", "\n": "${4}", '"': r"\"", "$": r"\$", "`": r"\`"})


class SshTransport(BaseTransport):
    """Reuses one connection, and opens another only while commands overlap or after one has failed.

    Commands do not share a connection, because dropbear can crash if one exits while another is starting.
    """

    reuses_connection = True

    def __init__(self, peer: str, open_chain: Callable[[Operation], Chain], operation: Operation) -> None:
        super().__init__(peer)
        self._open_chain = open_chain
        self._idle = [open_chain(operation)]

    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        try:
            chain = self._idle.pop()
        except IndexError:
            chain = self._open_chain(operation)
        operation.on_failure(chain.close)
        status = self._converse(chain.session, command, streams, operation)
        operation.on_success(partial(self._keep, chain))
        return status

    def interact(self, command: str) -> None:
        operation = Operation(self.peer, OPENING_S)

        def start() -> Terminal:
            chain = self._open_chain(operation)
            operation.on_failure(chain.close)
            channel = chain.session.open_session()
            channel.get_pty(terminal_type())
            channel.exec_command(f"exec sh -c '{_in_sh(command)}' {_AWKWARD}")
            return Terminal(partial(channel.recv, 4096), channel.sendall, channel.resize_pty, chain.close)

        relay(operation.run(start))

    def close(self) -> None:
        super().close()
        for chain in self._idle.copy():
            chain.close()

    def _keep(self, chain: Chain) -> None:
        self._idle.append(chain)
        if self._closed:
            chain.close()

    def _converse(self, session: SshSession, command: str, streams: Streams, operation: Operation) -> int:
        marker = f"orch-{secrets.token_hex(8)}"
        stdout, stderr = _AfterMarker(marker, streams.stdout), _AfterMarker(marker, streams.stderr)
        channel = session.take_channel(operation)
        spare = operation.spawn(session.open_spare)
        channel.exec_command(_wrap(command, marker))
        streams.feed(partial(send_all, channel, operation.moved), channel.shutdown_write, BATCH)
        errors = operation.spawn(partial(drain, channel.recv_stderr, stderr))
        drain(channel.recv, stdout)
        errors.join()
        spare.join()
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


def _wrap(command: str, marker: str) -> str:
    """One line that any login shell, csh and fish included, hands to sh unchanged.

    The outer sh marks where the rc files' chatter ends, and turns a death by signal into a status.
    """
    return f"exec sh -c 'echo {marker}; echo {marker} >&2; {_in_sh(command)}; exit $?' {_AWKWARD}"


def _in_sh(command: str) -> str:
    """It needs `_AWKWARD` as the outer shell's arguments. Only built-ins are used, since a board may have no printf."""
    escaped = command.translate(_ESCAPES)
    return f'orch_n=$(echo; echo .); set -- "$@" "${{orch_n%.}}"; sh -c " {escaped}"'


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
            self.skipped = before[-STDERR_LIMIT:]
            self.started = bool(found)
        if data:
            self._deliver(data)

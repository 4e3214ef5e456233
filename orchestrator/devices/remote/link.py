"""The link to a device of the inventory. It can be made again without its users noticing."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable

from orchestrator import transports
from orchestrator.devices.facts import workdir_word
from orchestrator.errors import DeviceError
from orchestrator.spec.inventory import DeviceSpec
from orchestrator.transports.base import Completed, Sink, Transport
from orchestrator.transports.common import BaseTransport
from orchestrator.transports.shared_shell import SharedShell

GREETING_S = 15

_LOG = logging.getLogger("orch.commands")


def connect(spec: DeviceSpec, notify: Callable[[str], None]) -> Transport:
    # A local device may inherit `via` from the inventory's defaults.
    via = spec.via if spec.url.scheme != "local" else None
    return transports.connect(
        spec.url, spec.login, via=via, scratch=workdir_word(spec), notify=notify, withheld=spec.password_variables
    )


class Link:
    def __init__(self, spec: DeviceSpec, notify: Callable[[str], None]) -> None:
        self._spec, self._notify = spec, notify
        self._transport = connect(spec, notify)
        self._shares_shell = False

    def share_shell(self) -> None:
        """From now on, orch's own commands share one open shell. The device's `head` must be able to count bytes."""
        self._shares_shell = True
        if isinstance(self._transport, BaseTransport) and self._transport.is_live:
            self._transport = SharedShell(self._transport)

    def run(
        self,
        command: str,
        *,
        timeout: float,
        stall: float | None = None,
        stdin: Iterable[bytes] = (),
        stdout: Sink | None = None,
        is_job: bool = False,
    ) -> Completed:
        """Unless the command `is_job`, a signal that ends it is the device's doing, as in a shutdown."""
        started = time.monotonic()
        ending = "lost"
        if is_job:  # It may leave a process behind, and with a stream for stdin it gets a shell of its own.
            stdin = iter(stdin)
        try:
            done = self._transport.run(command, timeout=timeout, stall=stall, stdin=stdin, stdout=stdout)
            ending = f"status {done.status}"
        finally:
            _LOG.debug("%s: %.0f ms, %s: %s", self._spec.url, (time.monotonic() - started) * 1000, ending, command)
        if done.status > 128 and not is_job:
            problem = f"the device killed one of orch's commands with signal {done.status - 128}"
            raise DeviceError("unreachable", problem, "Check the device's power and its free memory.")
        return done

    def interact(self, command: str) -> None:
        self._transport.interact(command)

    def reconnect(self) -> None:
        self._transport.close()
        self._transport = connect(self._spec, self._notify)
        if self._shares_shell:
            self.share_shell()
        self.run("true", timeout=GREETING_S)  # An adb server says that a frozen phone is fine.

    def close(self) -> None:
        self._transport.close()

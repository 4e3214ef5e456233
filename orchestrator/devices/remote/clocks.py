"""Locking and restoring clocks through sudo. Where the login may write the governors, the supervisor does it all."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from shlex import quote

from orchestrator.devices.remote.commands import Commands
from orchestrator.devices.shell import script
from orchestrator.errors import DeviceError, JobError

_COMMAND_S = 30
_SPARE_S = 300  # A launch may have to be staged before its own deadline starts to count.


def clocks_command(workdir: str, *arguments: str) -> str:
    """It carries the script, so that it needs no job's folder, and root runs no file that a job could have edited."""
    words = " ".join(map(quote, [script("clocks.sh").decode(), "clocks", *arguments]))
    return f"ORCH_STATE={quote(f'{workdir}/state')} sh -c {words}"


class RootClocks:
    def __init__(self, commands: Commands, workdir: str) -> None:
        self._commands, self._workdir = commands, workdir
        self.are_held = False

    @contextmanager
    def locked(self, until: str, timeout: float) -> Iterator[None]:
        """If the host dies meanwhile, the device restores them once it has the file `until`."""
        if not self._commands.has_sudo_password:
            yield
            return
        # The user makes the folder, because one that root had made would be closed to later jobs.
        self._commands.run(f"mkdir -p {quote(f'{self._workdir}/state')}", _COMMAND_S)
        hold = clocks_command(self._workdir, "hold", until, str(math.ceil(timeout) + _SPARE_S))
        self.are_held = True
        self._commands.run(hold, _COMMAND_S, as_root=True)
        try:
            yield
        finally:
            with suppress(DeviceError):  # They are restored again before the lease is given back.
                self.restore()

    def restore(self) -> bool:
        """Whether they are back."""
        if not self._commands.has_sudo_password:
            return False
        try:
            done = self._commands.run(clocks_command(self._workdir, "restore"), _COMMAND_S, as_root=True)
        except DeviceError:
            raise
        except JobError:
            return False
        self.are_held = False
        return done.status == 0

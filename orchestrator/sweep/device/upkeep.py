"""A device's `setup` and `teardown` lines."""

from __future__ import annotations

import threading
from collections.abc import Callable

from orchestrator.devices.remote.commands import Commands, Stopped
from orchestrator.devices.remote.lease import Lease
from orchestrator.errors import DeviceError, JobError
from orchestrator.spec.inventory import DeviceSpec
from orchestrator.sweep.context import Context

LINE_S = 600
SETUP_FAILED = "setup-failed"
_SHOWN_CHARACTERS = 2000


class Upkeep:
    """After an interrupt two threads may call it, so they take turns."""

    def __init__(
        self, spec: DeviceSpec, commands: Commands, lease: Lease, context: Context, notify: Callable[[str], None]
    ) -> None:
        self._spec, self._commands, self._lease, self._context, self._notify = spec, commands, lease, context, notify
        self._turn = threading.Lock()
        self._owed: list[str] | None = None  # These are the teardown lines yet to run, once a setup has begun.

    @property
    def owes_teardown(self) -> bool:
        """A resumed run also owes the teardown of the setup that it made before it was killed."""
        return bool(self._spec.teardown and self._lease.was_set_up if self._owed is None else self._owed)

    def set_up(self) -> None:
        """Runs the lines once for each lease and boot, since a reboot or another run's teardown undoes them."""
        if not (self._spec.setup or self._spec.teardown):
            return
        with self._turn:
            self._context.stop_if_cancelled()
            if not self._lease.is_set_up:
                self._require_password()
            self._owed = list(self._spec.teardown)
            if not self._lease.is_set_up:
                self._run_setup()
                self._lease.note_set_up()

    def tear_down(self, regain: Callable[[], object]) -> None:
        """`regain` makes sure of the lease, and returns whoever has it instead. A line that fails stops no other."""
        with self._turn:
            if not self.owes_teardown:
                return
            if self._owed is None:
                self._owed = list(self._spec.teardown)
            if holder := regain():
                self._notify(f"its teardown did not run: the device is now held by {holder}")
                self._owed = []
                return
            self._notify("running its teardown")
            while self._owed:
                if problem := self._failure_of(self._owed[0], None):
                    self._notify(f"its teardown failed: {problem}")
                del self._owed[0]

    def _require_password(self) -> None:
        """Nothing is set up that could not be torn down."""
        try:
            self._commands.password_for("\n".join([*self._spec.setup, *self._spec.teardown]))
        except JobError as error:
            raise DeviceError(SETUP_FAILED, error.message, error.fix) from error

    def _run_setup(self) -> None:
        if self._spec.setup:
            self._notify("running its setup")
        for line in self._spec.setup:
            problem = self._failure_of(line, self._context.cancelled)
            self._context.stop_if_cancelled()
            if problem:
                fix = "Correct the device's 'setup'; `orch exec` runs a line in the same way."
                if "sudo" in line and not self._commands.has_sudo_password:
                    fix += " If sudo needs a password, set 'sudo_password_env'."
                raise DeviceError(SETUP_FAILED, f"the device's setup failed: {problem}", fix)

    def _failure_of(self, line: str, cancelled: threading.Event | None) -> str | None:
        try:
            done = self._commands.run(line, LINE_S, cancelled=cancelled)
        except DeviceError:
            raise
        except Stopped as error:
            return f"`{line}`: {error.message}{_quoted(error.stdout + error.stderr)}"
        except JobError as error:
            return f"`{line}`: {error.message}"
        if not done.status:
            return None
        return f"`{line}` exited with status {done.status}{_quoted(done.stdout + done.stderr)}"


def _quoted(output: bytes) -> str:
    said = output.decode(errors="replace").strip()[-_SHOWN_CHARACTERS:]
    return f": {said}" if said else ""

"""One command on many devices at once."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from orchestrator.debug.leasing import leased
from orchestrator.devices.remote.commands import Stopped
from orchestrator.errors import JobError
from orchestrator.host.threads import start_on_devices, wait_awake
from orchestrator.results.types import Executed, Failure
from orchestrator.spec.inventory import Device
from orchestrator.sweep.context import Cancelled
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.scheduling.running import STOP_WAIT_S


@dataclass(frozen=True)
class Execution:
    line: str
    as_root: bool
    timeout: float
    wait: float
    observer: Observer
    _run_id: str = field(default_factory=lambda: f"exec-{secrets.token_hex(3)}")
    _cancelled: threading.Event = field(default_factory=threading.Event)

    def run(self, devices: Sequence[Device]) -> list[Executed]:
        """On Ctrl-C the commands are ended and the leases given back before it raises."""
        running = start_on_devices(partial(self._run_on, device) for device in devices)
        try:
            wait_awake(running)
        except KeyboardInterrupt:
            self._cancelled.set()
            wait_awake(running, STOP_WAIT_S)
            raise
        return [future.result() for future in running]

    def _run_on(self, device: Device) -> Executed:
        notify = partial(self.observer.notice, device.name)
        self._pause(0)
        try:
            with leased(device, self._run_id, notify, self.wait, self._pause) as commands:
                self._pause(0)
                done = commands.run(self.line, self.timeout, as_root=self.as_root, cancelled=self._cancelled)
        except Stopped as error:
            if error.code == "timeout":
                error.fix = "Allow it longer with --timeout, or redirect the output of what it leaves running."
            stdout, stderr = (output.decode(errors="replace") for output in (error.stdout, error.stderr))
            return Executed(device=device.name, stdout=stdout, stderr=stderr, error=Failure.of(error))
        except JobError as error:
            return Executed(device=device.name, error=Failure.of(error))
        stdout, stderr = (output.decode(errors="replace") for output in (done.stdout, done.stderr))
        return Executed(device=device.name, exit_status=done.status, stdout=stdout, stderr=stderr)

    def _pause(self, seconds: float) -> None:
        if self._cancelled.wait(seconds):
            raise Cancelled

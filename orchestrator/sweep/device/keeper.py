"""Keeping hold of one device through a night: connecting again, recovering it, and giving up on it."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from typing import TypeVar

from orchestrator.errors import DeviceError
from orchestrator.host.threads import in_threads
from orchestrator.spec.inventory import Device
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.session import Session
from orchestrator.sweep.device.upkeep import SETUP_FAILED

FIRST_CONTACT_S = 5  # It is short, so that a refused connection is reported within 15 s.
LONGEST_PAUSE_S = 8
MOST_RECOVERIES = 2
MOST_FAILURES_IN_A_ROW = 3
RECOVERY_S = 300
IDLE_S = 20

T = TypeVar("T")


class SessionKeeper:
    def __init__(self, device: Device, context: Context) -> None:
        self._device, self._context = device, context
        self._notify = partial(context.observer.notice, device.name)
        self._recoveries = self._failures = 0
        self._broken = False
        self.current: Session | None = None
        self.quarantine: DeviceError | None = None  # Once this is set, the device gets no more work in this run.

    def session(self, wanted: Callable[[], object] = lambda: True) -> Session:
        """A working link, with the lease held unless it stopped being `wanted` during the wait."""
        if self.current is None or self._broken:
            self.mend()
        assert self.current is not None
        try:
            self.current.take_lease(wanted)
        except DeviceError as error:
            if error.code in ("busy", SETUP_FAILED):
                self.quarantine = error
            raise
        return self.current

    def idle_until(self, work: Callable[[], T]) -> T:
        """Gives the device back if `work` is long in coming: the twin that it waits for may be this very device."""
        (coming,) = in_threads([work])
        if wait([coming], IDLE_S).not_done:
            self.close()
            self.current = None
        return coming.result()

    def mend(self) -> None:
        """Connect, or raise and put the device in quarantine."""
        patience = self._device.spec.reconnect if self.current else FIRST_CONTACT_S
        while not self.quarantine:
            try:
                self._connect_within(patience)
                return
            except DeviceError as error:
                self._recover_or_give_up(error)
                patience = self._device.spec.reconnect
        raise self.quarantine

    def note_fault(self, error: DeviceError) -> None:
        if not self.quarantine:
            self._notify(f"{error.message}; connecting again")
        self._broken = True

    def note_outcome(self, error: DeviceError | None) -> None:
        """After each task, with the device's fault if one outlasted the task's retries."""
        self._failures = self._failures + 1 if error else 0
        if error and self._failures >= MOST_FAILURES_IN_A_ROW and not self.quarantine:
            self._failures = 0
            self._recover_or_give_up(error)

    def visit(self) -> None:
        """Take back the lease, if it is free, only so that `close` clears what a killed run left on the device."""
        with suppress(DeviceError):
            self._connect().try_lease()

    def close(self) -> None:
        if self.current:
            if self._broken:
                with suppress(DeviceError):  # It connects once more, so as to leave no job or lease behind.
                    self._connect()
            self.current.close(tidy=not self._broken)

    def _mend_for_transfer(self, fault: DeviceError) -> None:
        self._context.stop_if_cancelled()
        self.note_fault(fault)
        self.session()

    def _connect(self) -> Session:
        if self.current:
            self.current.reconnect()
        else:
            self.current = Session(self._device, self._context, self._mend_for_transfer)
        self._broken = False
        return self.current

    def _connect_within(self, patience: float) -> Session:
        deadline = time.monotonic() + patience
        pause = 0.25
        while True:
            try:
                return self._connect()
            except DeviceError as error:
                # A wrong key stays wrong, but a phone that has just booted is unauthorized for a moment.
                passing = error.code == "unreachable" or (error.code == "unauthorized" and self.current)
                if not passing or time.monotonic() + pause > deadline:
                    raise
            self._context.pause(pause)
            pause = min(2 * pause, LONGEST_PAUSE_S)

    def _recover_or_give_up(self, error: DeviceError) -> None:
        command = self._device.spec.recover
        if not command or error.code != "unreachable" or self._recoveries >= MOST_RECOVERIES:
            self._notify(f"quarantined for this run: {error.message}")
            self.quarantine = error
            return
        self._recoveries += 1
        self._broken = True
        self._notify(f"{error.message}; running its recovery command")
        if complaint := _recover(command, self._device):
            self._notify(f"its recovery command {complaint}")


def _recover(command: str, device: Device) -> str | None:
    """What went wrong, if anything. Output goes to a file, as a daemon that it starts would hold a pipe open."""
    env = {**os.environ, "ORCH_DEVICE": device.name, "ORCH_DEVICE_HOST": device.spec.url.host}
    with tempfile.TemporaryFile() as log:
        try:
            done = subprocess.run(command, shell=True, env=env, timeout=RECOVERY_S, input=b"", stdout=log, stderr=log)
        except subprocess.TimeoutExpired:
            return f"was stopped after {RECOVERY_S} s"
        log.seek(0)
        said = " ".join(log.read().decode(errors="replace").split())[-300:]
    return f"exited with status {done.returncode}: {said}" if done.returncode else None

"""Holding a device's lease: waiting for it, renewing it, and undoing what an earlier holder left behind."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from orchestrator.devices.remote.clocks import RootClocks
from orchestrator.devices.remote.commands import Commands
from orchestrator.devices.remote.lease import RENEW_S, Holder, Lease
from orchestrator.errors import DeviceError

_STILL_LOCKED = (
    "an earlier job left the clocks locked, and this login cannot restore them; "
    "log in as root, check 'sudo_password_env', or reboot the device"
)


class LeaseKeeper:
    def __init__(self, lease: Lease, commands: Commands, workdir: str, notify: Callable[[str], None]) -> None:
        self.lease = lease
        self.clocks = RootClocks(commands, workdir)
        self.is_held = False  # Once this is in doubt, the next `try_take` asks the device.
        self._notify = notify
        self._stopped = threading.Event()

    def try_take(self, keep: Iterable[str] = ()) -> Holder | None:
        """Whoever is in the way."""
        if self.is_held:
            return None
        holder = self.lease.try_take(keep)
        if self.lease.found_clocks_locked and not self.clocks.restore():
            self._notify(_STILL_LOCKED)
        self.is_held = bool(self.lease.entry)  # A disk too full for a lease may have room later.
        return holder

    def wait_for(
        self,
        attempt: Callable[[], Holder | None],
        limit: float,
        pause: Callable[[float], object],
        wanted: Callable[[], object] = lambda: True,
    ) -> bool:
        """Repeats `attempt` until nobody is in the way. False if the lease stopped being `wanted` first."""
        deadline = time.monotonic() + limit
        told = ""
        while (holder := attempt()) and wanted():
            if time.monotonic() >= deadline:
                fix = "Try again later, or wait longer with --wait."
                raise DeviceError("busy", f"the device is still held by {holder} after {limit:g} s", fix)
            if told != str(holder):
                told = str(holder)
                self._notify(f"held by {holder}; waiting up to {limit:g} s")
            # Two runs that came at once both stepped back, so each waits a random time.
            pause(random.uniform(0.5, 1.5))
        return holder is None

    def renew(self) -> None:
        """A device that missed a renewal may have rebooted, or been taken."""
        with suppress(DeviceError):
            if self.lease.renew():
                return
        self.is_held = False

    def start_renewing(self, renew: Callable[[], object]) -> None:
        def repeat() -> None:
            while not self._stopped.wait(RENEW_S):
                renew()

        threading.Thread(target=repeat, daemon=True).start()

    def stop_renewing(self) -> None:
        self._stopped.set()

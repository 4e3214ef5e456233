"""Holding a device's lease: waiting for it, renewing it, and undoing what an earlier holder left behind."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from orchestrator.devices.remote.clocks import RootClocks
from orchestrator.devices.remote.commands import Commands
from orchestrator.devices.remote.lease import RENEW_S, Holder, Lease, about_this_process
from orchestrator.errors import DeviceError
from orchestrator.spec.inventory import DeviceSpec

_STILL_LOCKED = (
    "an earlier job left the clocks locked, and this login cannot restore them; "
    "log in as root, check 'sudo_password_env', or reboot the device"
)
_HANDOVER_S = 0.05
# For each run and address, the lease that has its turn there. Names that share an address need not ask the device
# again and again, and they take turns even where each has a folder of leases to itself.
_TURNS: dict[object, Lease] = {}


class LeaseKeeper:
    def __init__(
        self, lease: Lease, spec: DeviceSpec, commands: Commands, workdir: str, notify: Callable[[str], None]
    ) -> None:
        self.lease = lease
        self._turn = (lease.run_id, str(spec.url), str(spec.via), spec.worker, spec.ssh_config)
        self.clocks = RootClocks(commands, workdir)
        self.is_held = False  # Once this is in doubt, the next `try_take` asks the device.
        self._notify = notify
        self._stopped = threading.Event()

    def try_take(self, keep: Iterable[str] = ()) -> Holder | None:
        """Whoever is in the way."""
        if self.is_held:
            return None
        if (first := _TURNS.setdefault(self._turn, self.lease)) is not self.lease:
            return Holder(first.name, now="", beat="", running=False, about=about_this_process())
        try:
            holder = self.lease.try_take(keep)
        finally:
            if not self.lease.entry:  # What is in the way may be an entry that another name has yet to take back.
                self._pass_turn()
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
        """Repeats `attempt` until nobody is in the way. False if the lease stopped being `wanted` first.

        The `limit` is for other runs. This run's own work, under another of the device's names, is always waited for.
        """
        deadline = time.monotonic() + limit
        told = ""
        while (holder := attempt()) and wanted():
            if holder.run_id == self.lease.run_id:
                deadline = time.monotonic() + limit
                news = "the same device is in use under another name; waiting for its turn"
            elif time.monotonic() >= deadline:
                fix = "Try again later, or wait longer with --wait."
                raise DeviceError("busy", f"the device is still held by {holder} after {limit:g} s", fix)
            else:
                news = f"held by {holder}; waiting up to {limit:g} s"
            if told != news:
                told = news
                self._notify(news)
            # Two runs that came at once both stepped back, so each waits a random time.
            pause(_HANDOVER_S if self._turn in _TURNS else random.uniform(0.5, 1.5))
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

    def close(self) -> None:
        """Once the lease has been released, or the device is out of reach."""
        self._stopped.set()
        self._pass_turn()

    def _pass_turn(self) -> None:
        if _TURNS.get(self._turn) is self.lease:
            del _TURNS[self._turn]

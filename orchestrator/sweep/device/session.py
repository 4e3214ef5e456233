"""A device that has been reached: its link, its lease, and what has been learnt about it."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from orchestrator.devices.facts import read_device
from orchestrator.devices.preflight import Preflight
from orchestrator.devices.remote.lease import RENEW_S, Holder, Lease
from orchestrator.devices.remote.link import Link
from orchestrator.devices.remote.sync import SyncPolicy
from orchestrator.devices.remote.workspace import Workspace
from orchestrator.errors import DeviceError
from orchestrator.spec.inventory import Device
from orchestrator.sweep import journal
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.cooling import Cooling
from orchestrator.sweep.device.questions import Questions


class Session:
    def __init__(self, device: Device, context: Context) -> None:
        self._context = context
        self._notify = partial(context.observer.notice, device.name)
        self.link = Link(device.spec, self._notify)
        try:
            self.facts, self.tools = read_device(self.link, device.spec)
        except DeviceError:
            self.link.close()
            raise
        self._lease = Lease(self.link, self.facts, context.run_id, device.name)
        self._leased = False
        policy = SyncPolicy(
            context.settings.verify, True, device.spec.cache_limit, device.spec.stall, device.spec.push_slot
        )
        self.workspace = Workspace(self.link, self.facts, self.tools, self._lease, policy)
        self.preflight = Preflight(self.link, self.facts, self.tools)
        self.cooling = Cooling(self.workspace.state)
        self.questions = Questions()
        self._closed = threading.Event()
        threading.Thread(target=self._keep_lease, daemon=True).start()

    def try_lease(self) -> Holder | None:
        """Whoever is in the way."""
        if self._leased:
            return None
        adoptable = journal.jobs_at_work(self._context.store.run_folder(self._context.run_id))
        holder = self._lease.try_take(keep=[*self.workspace.job_names, *adoptable])
        self._leased = bool(self._lease.entry)  # A disk too full for a lease may have room later.
        return holder

    def take_lease(self, wanted: Callable[[], object] = lambda: True) -> None:
        """Waits for it, but only as long as it is `wanted`."""
        limit = self._context.settings.wait
        deadline = time.monotonic() + limit
        told = ""
        while (holder := self.try_lease()) and wanted():
            if time.monotonic() >= deadline:
                fix = "Try again later, or wait longer with --wait."
                raise DeviceError("busy", f"the device is still held by {holder} after {limit:g} s", fix)
            if told != str(holder):
                told = str(holder)
                self._notify(f"held by {holder}; waiting up to {limit:g} s")
            # Two runs that came at once both stepped back, so each waits a random time.
            self._context.pause(random.uniform(0.5, 1.5))

    def reconnect(self) -> None:
        """The workspace lives on, since it knows what the broken link left running."""
        self.link.reconnect()
        self._leased = False  # A long outage or a reboot ends a lease.

    def close(self, *, tidy: bool) -> None:
        self._closed.set()
        if tidy:
            with suppress(DeviceError):
                self.workspace.close()
        self.link.close()

    def _keep_lease(self) -> None:
        """Through builds, pushes and waits. During a launch the supervisor does it, so nothing disturbs the timing."""
        while not self._closed.wait(RENEW_S):
            if not self.workspace.state.timing:
                with suppress(DeviceError):
                    self._lease.renew()

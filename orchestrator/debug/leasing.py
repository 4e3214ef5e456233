"""Holding a device's lease outside a sweep. Its `setup` and `teardown` are for jobs, so they do not run."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from orchestrator.devices.facts import read_facts
from orchestrator.devices.remote.commands import Commands
from orchestrator.devices.remote.lease import Lease
from orchestrator.devices.remote.link import Link
from orchestrator.errors import DeviceError
from orchestrator.spec.inventory import Device
from orchestrator.sweep.device.lease_keeper import LeaseKeeper


@contextmanager
def leased(
    device: Device,
    run_id: str,
    notify: Callable[[str], None],
    wait: float,
    pause: Callable[[float], object] = time.sleep,
) -> Iterator[Commands]:
    device.spec.require_within_reach()
    with closing(Link(device.spec, notify)) as link:
        facts = read_facts(link, device.spec)
        commands = Commands(link, device.spec, is_root=facts.root)
        keeper = LeaseKeeper(Lease(link, facts, run_id, device.name), device.spec, commands, facts.workdir, notify)
        turn = threading.Lock()
        is_over = False

        def renew() -> None:
            """The user may have rebooted the device, which ends a lease, so it is taken again."""
            with turn, suppress(DeviceError):
                if not is_over:
                    keeper.renew()
                    if holder := keeper.try_take():
                        notify(f"the lease was lost to {holder}")

        try:
            keeper.wait_for(keeper.try_take, wait, pause)
            keeper.start_renewing(renew)
            yield commands
        finally:
            with turn, closing(keeper), suppress(DeviceError):
                is_over = True
                keeper.lease.release()

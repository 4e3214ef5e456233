"""Looking at devices without running anything on them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from functools import partial

from orchestrator.devices.facts import read_facts
from orchestrator.devices.remote.lease import current_holder
from orchestrator.devices.remote.link import Link
from orchestrator.errors import DeviceError
from orchestrator.host.threads import on_devices
from orchestrator.results.types import DeviceStatus, Failure
from orchestrator.spec.inventory import Device
from orchestrator.sweep.observer import Observer


def statuses(devices: Sequence[Device], observer: Observer) -> list[DeviceStatus]:
    return on_devices(partial(_status, device, observer) for device in devices)


def _status(device: Device, observer: Observer) -> DeviceStatus:
    status = DeviceStatus(name=device.name, url=str(device.spec.url), tags=device.spec.tags)
    try:
        device.spec.require_within_reach()
        with closing(Link(device.spec, partial(observer.notice, device.name))) as transport:
            status.facts = read_facts(transport, device.spec)
            holder = current_holder(transport, status.facts)
            status.held_by = str(holder) if holder else None
    except DeviceError as error:
        status.error = Failure.of(error)
    return status

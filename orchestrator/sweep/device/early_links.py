"""A run's first links, whose handshakes go on while the host imports the rest of what the run needs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import partial

from orchestrator import transports
from orchestrator.devices.remote.link import Link
from orchestrator.host.threads import in_threads
from orchestrator.spec.inventory import Device


class EarlyLinks:
    def __init__(self, notice: Callable[[str, str], None]) -> None:
        self._notice = notice
        self._opening: dict[str, Future[Link]] = {}

    def open(self, devices: Collection[Device]) -> None:
        for device in devices:
            transports.import_client(device.spec.url)  # In a thread, it would only take turns with the other imports.
        for device in devices:
            notify = partial(self._notice, device.name)
            (self._opening[device.name],) = in_threads([partial(Link, device.spec, notify)])

    def take(self, device: Device, notify: Callable[[str], None]) -> Link:
        """The link that was opened for the device, or the error that it met. After that, a new one."""
        opening = self._opening.pop(device.name, None)
        return opening.result() if opening else Link(device.spec, notify)

    def close(self) -> None:
        """Hangs up on those that nobody took, without waiting for a device that is slow to answer."""
        for name in list(self._opening):
            if opening := self._opening.pop(name, None):
                opening.add_done_callback(_hang_up)


def _hang_up(opened: Future[Link]) -> None:
    if not opened.exception():
        opened.result().close()

"""Opening the link to a device of the inventory."""

from __future__ import annotations

from collections.abc import Callable

from orchestrator import transports
from orchestrator.devices.facts import workdir_word
from orchestrator.spec.inventory import DeviceSpec
from orchestrator.transports.base import Transport


def connect(spec: DeviceSpec, notify: Callable[[str], None]) -> Transport:
    via = spec.via if spec.url.scheme != "local" else None  # it may come from the inventory's defaults
    return transports.connect(spec.url, spec.login, via=via, scratch=workdir_word(spec), notify=notify)

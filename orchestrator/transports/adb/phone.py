"""One device as its adb server sees it."""

from __future__ import annotations

import re
from contextlib import suppress

from adbutils import AdbError

from orchestrator.errors import DeviceError
from orchestrator.transports.adb.conversation import Conversation
from orchestrator.transports.adb.server import Server
from orchestrator.transports.operation import Operation, unreachable

_USABLE = ("device", "recovery")
_SETTLING = ("connecting", "authorizing")
_SETTLE_PAUSES = [0.1] * 30


class Phone:
    def __init__(self, server: Server, serial: str) -> None:
        self.server = server
        self.serial = serial

    def make_ready(self, operation: Operation) -> None:
        """Attach a HOST:PORT device if need be. Raises, with the fix, unless the device can take commands."""
        state = self._state(operation)
        if state in (None, "offline") and re.fullmatch(r".+:\d+", self.serial):
            if state:  # Otherwise the server answers "already connected", and the device stays offline.
                with suppress(AdbError):
                    self.server.ask(f"host:disconnect:{self.serial}", operation)
            answer = self.server.ask(f"host:connect:{self.serial}", operation)
            state = self._state(operation)
            if state is None:
                fix = "Check the address, and that the device is on and listens for adb (`adb tcpip PORT`)."
                raise unreachable(f"cannot reach {self.serial}: {answer.strip()}", fix)
        for pause in _SETTLE_PAUSES:
            if state not in _SETTLING:
                break
            operation.pause(pause)
            state = self._state(operation)
        self._require_usable(operation)

    def has_feature(self, feature: str, operation: Operation) -> bool:
        return feature in self.server.ask(f"host-serial:{self.serial}:features", operation).split(",")

    def open(self, service: str, operation: Operation) -> Conversation:
        """A conversation to one of adbd's services."""
        conversation = self.server.open(operation)
        try:
            conversation.request(f"host:transport:{self.serial}")
            conversation.request(service)
        except AdbError:
            self._require_usable(operation)  # Its state explains more than the refusal does.
            raise
        return conversation

    def _state(self, operation: Operation) -> str | None:
        return self.server.phones(operation).get(self.serial)

    def _require_usable(self, operation: Operation) -> None:
        phones = self.server.phones(operation)
        state = phones.get(self.serial)
        if state is None:
            message = f"{self.serial} is not attached to the adb server {self.server.place}"
            fix = f"Plug it in and turn on USB debugging. Attached now: {', '.join(phones) or 'nothing'}."
            raise unreachable(message, fix)
        if state in ("unauthorized", "authorizing"):
            fix = "Unlock the phone and accept the 'Allow USB debugging?' prompt."
            raise DeviceError("unauthorized", f"{self.serial} is unauthorized", fix)
        if state == "no permissions":
            fix = "Add a udev rule for the phone and join the plugdev group, then replug it."
            raise DeviceError("unauthorized", f"this user has no permissions for the USB device {self.serial}", fix)
        if state in ("offline", "connecting"):
            fix = "Replug or restart it, or run `adb reconnect offline`."
            raise unreachable(f"{self.serial} is offline", fix)
        if state not in _USABLE:
            raise unreachable(f"{self.serial} is in {state} mode", "Boot it normally.")

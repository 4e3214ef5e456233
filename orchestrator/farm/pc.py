"""On the controller: the link to one lab PC's station.

It uses `Client.run`, not tasks. Dask runs a task again when its worker dies, or waits for ever if only that worker may
run it; a benchmark must do neither.
"""

from __future__ import annotations

import pickle
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from distributed import Client
from distributed.comm import CommClosedError

from orchestrator.errors import DeviceError
from orchestrator.farm import station, wire
from orchestrator.farm.plugins import Installed
from orchestrator.farm.relay import SILENCE_S, Call
from orchestrator.farm.transfer import OfferedFiles
from orchestrator.host.threads import in_threads

GOODBYE_S = 5


class PcLost(DeviceError):
    def __init__(self, name: str, cause: str) -> None:
        fix = f"Run `dask worker ADDRESS --name {name}` on that PC, with this version of orch. Then use --rerun-failed."
        super().__init__("unreachable", f"cannot use the worker '{name}': {cause}", fix)


class Pc:
    """Once lost, it stays lost for the run."""

    def __init__(
        self, client: Client, name: str, address: str, token: str, offered: OfferedFiles, notify: Callable[[str], None]
    ) -> None:
        self.name, self.address = name, address
        self.plugins = Installed({}, {})
        self._client = client
        self._token = token
        self._offered = offered
        self._notify = notify
        self._inboxes: dict[str, SimpleQueue[Call | None]] = defaultdict(SimpleQueue)
        self._lost: Future[PcLost] = Future()

    @property
    def is_lost(self) -> bool:
        return self._lost.done()

    def open(self, *arguments: object) -> None:
        with suppress(PcLost):
            self.plugins = self.call("open", wire.edition(), *arguments)
            in_threads([self._listen])

    def call(self, method: str, *arguments: object, timeout: float = SILENCE_S) -> Any:
        """Call a method of the station. Whatever goes wrong raises `PcLost`."""

        def send() -> Any:
            request = self._token, self.name, method, pickle.dumps(arguments)
            return wire.outcome(self._client.run(station.serve, *request, workers=[self.address])[self.address])

        if not self.is_lost:
            (reply,) = in_threads([send])
            wait([reply, self._lost], timeout, FIRST_COMPLETED)
            if not reply.done():
                self.lose(f"it did not answer within {timeout:g} s")
            elif error := reply.exception():
                self.lose("the connection closed" if isinstance(error, CommClosedError) else str(error) or repr(error))
            else:
                return reply.result()
        raise self._lost.result()

    def read(self, digest: str, offset: int) -> bytes:
        return bytes(self.call("offered.read", digest, offset))

    def receive(self, device: str) -> Call:
        """The next message about this device. Raises `PcLost` if there will be none."""
        inbox = self._inboxes[device]
        if self.is_lost or (message := inbox.get()) is None:
            raise self._lost.result()
        return message

    def answer(self, message: Call, function: Callable[[], object]) -> None:
        self.call("relay.answer", message.ticket, wire.attempt(function))

    def lose(self, cause: str) -> None:
        with suppress(InvalidStateError):  # The first cause wins.
            self._lost.set_result(PcLost(self.name, cause))
        for inbox in list(self._inboxes.values()):
            inbox.put(None)

    def close(self) -> None:
        with suppress(PcLost):
            self.call("relay.close", timeout=GOODBYE_S)
        self.lose("the run is over")

    def _listen(self) -> None:
        """A call is always waiting on the PC, so its death is noticed at once."""
        with suppress(PcLost):
            while True:
                for message in self.call("relay.collect"):
                    if message.device is not None:
                        self._inboxes[message.device].put(message)
                    elif message.method == "read":
                        in_threads([partial(self.answer, message, partial(self._offered.read, *message.arguments))])
                    else:
                        self._notify(*message.arguments)

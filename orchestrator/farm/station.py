"""On a lab PC, inside its Dask worker: all that one controller has there."""

from __future__ import annotations

import asyncio
import pickle
from concurrent.futures import Future, wait
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from orchestrator.devices.bundle.secret_env import Secrets
from orchestrator.errors import JobError
from orchestrator.farm import plugins, transfer, wire
from orchestrator.farm.relay import Relay
from orchestrator.farm.station_runner import StationRunner
from orchestrator.farm.transfer import OfferedFiles, Packed
from orchestrator.host.open_files import make_room_for
from orchestrator.host.threads import in_threads
from orchestrator.models.toolchains import tools
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.spec.inventory import Device
from orchestrator.sweep.settings import Settings

# By the controller's token and the worker's name, since several workers may share a process.
_STATIONS: dict[tuple[str, str], Station] = {}


class Station:
    def __init__(self, name: str, run_id: str, toolchains: dict[str, Path], earlier: list[Station]) -> None:
        self.name = name
        self.run_id = run_id
        self.relay = Relay()
        self.offered = OfferedFiles()
        here = {toolchain: path for toolchain, path in toolchains.items() if path.exists()}
        self._toolchains = Toolchains(here, lambda text: self.relay.tell(None, "notice", text))
        self._runners: dict[str, StationRunner] = {}
        self._running: dict[str, Future[None]] = {}
        for station in earlier:  # These stations belong to this same run, which is being resumed.
            station.relay.close()
            self._running |= station._running

    @property
    def is_over(self) -> bool:
        return not self.relay.is_open and all(future.done() for future in self._running.values())

    def drive(self, device: Device, settings: Settings, secrets: Secrets) -> None:
        runner = StationRunner(device, self.run_id, settings, secrets, self._toolchains, self.relay, self.offered)
        earlier = self._running.get(device.name)

        def run() -> None:
            if earlier:  # The earlier runner finishes its job first, and leaves the result in the outbox.
                wait([earlier])
            runner.run()

        self._runners[device.name] = runner
        make_room_for(len(self._runners))
        (self._running[device.name],) = in_threads([run])

    def stop(self, device: str) -> None:
        if device in self._runners:
            self._runners[device].stop()

    def build(self, order: Packed) -> Packed:
        tool, request, timeout = transfer.unpack(order, partial(self.relay.ask, None, "read"))
        if tool.programs and not tool.programs():  # The controller then asks another PC, or builds it itself.
            raise JobError("toolchain", f"{self.name} lacks the program for this step")
        outcome = tools.call(tool, request, self._toolchains, timeout)
        transfer.keep(outcome.folder)
        return self.offered.pack(outcome, [outcome.folder])


def _open(token: str, name: str, edition: str, run_id: str, toolchains: dict[str, Path]) -> plugins.Installed:
    if edition != wire.edition():
        raise ImportError("its orch is not the same version as this one")
    for key, station in list(_STATIONS.items()):
        if station.is_over:
            _STATIONS.pop(key, None)
    earlier = [one for one in list(_STATIONS.values()) if (one.name, one.run_id) == (name, run_id)]
    _STATIONS[token, name] = Station(name, run_id, toolchains, earlier)
    return plugins.installed()


async def serve(token: str, name: str, method: str, pickled: bytes) -> bytes:
    """What the controller calls. In a thread of its own, it holds up neither Dask's event loop nor its task slots."""

    def call() -> Any:
        arguments = pickle.loads(pickled)
        if method == "open":
            return _open(token, name, *arguments)
        if (token, name) not in _STATIONS:
            raise ConnectionError("it was restarted")
        return attrgetter(method)(_STATIONS[token, name])(*arguments)

    return await asyncio.wrap_future(in_threads([partial(wire.attempt, call)])[0])


def build(token: str, order: Packed) -> tuple[str, bytes]:
    """A Dask task. Returns the name of the worker that it was given to, and how the build ended."""
    from distributed import get_worker

    name = str(get_worker().name)
    return name, wire.attempt(partial(_STATIONS[token, name].build, order))

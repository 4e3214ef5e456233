"""On the controller: the connection to Dask's scheduler, and a `Pc` for each of its workers."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
import secrets
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from distributed import Client, Security

from orchestrator.errors import InputError
from orchestrator.farm.builds import Builds
from orchestrator.farm.pc import GOODBYE_S, Pc
from orchestrator.farm.remote_runner import RemoteRunner
from orchestrator.farm.transfer import OfferedFiles
from orchestrator.host.threads import in_threads, wait_awake
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.sweep.context import Context
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.planning.secret_names import secret_names
from orchestrator.sweep.scheduling.device_runner import DeviceRunner
from orchestrator.sweep.scheduling.queue import TaskQueue
from orchestrator.sweep.scheduling.running import Runner

CONNECT_S = 10

_OPEN = "this link has no TLS, so whoever can reach the scheduler can run any code on every lab PC; use tls://"


class Cluster:
    def __init__(self, address: str, toolchains: dict[str, Path], observer: Observer) -> None:
        self._toolchains, self._observer = toolchains, observer
        self._token = secrets.token_hex(8)
        self._offered = OfferedFiles()
        self._pcs: dict[str, Pc] = {}
        # Dask logs a traceback for a lost scheduler, which each of its jobs reports in plain words.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self._is_exposed = is_exposed(address)
        if self._is_exposed:
            observer.notice(address, _OPEN)
        try:
            # Client finds this out too, but then hangs on its way out.
            if address.startswith("tls:") and not Security().get_connection_args("client")["ssl_context"]:
                raise ValueError("Dask's configuration names no certificates")
            self._client = Client(address, timeout=CONNECT_S, set_as_default=False)
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            fix = "Check that `dask scheduler` runs there and, for tls://, the certificates in Dask's configuration."
            raise InputError(f"cannot reach the scheduler {address}: {error.__cause__ or error}", fix) from error
        self._addresses = {str(worker["name"]): address for address, worker in workers.items()}

    def make_runners(self, tasks: list[Task], queue: TaskQueue, context: Context) -> list[Runner]:
        """Every worker builds models, with or without devices. A device that names no worker is driven from here."""
        if self._is_exposed and (sent := secret_names(task for task in tasks if task.device.spec.worker)):
            self._observer.notice("host", f"warning: {', '.join(sent)} will cross the network unencrypted; use tls://")
        self._pcs = {name: self._pc(name) for name in self._addresses}
        wait_awake(in_threads(partial(pc.open, context.run_id, self._toolchains) for pc in self._pcs.values()))
        toolchains = Toolchains(self._toolchains, partial(self._observer.notice, "host"), context.secrets.mask)
        toolchains.delegate = Builds(self._client, self._token, self._pcs, self._offered, context).call
        context = replace(context, toolchains=toolchains)
        names = dict.fromkeys(task.device.name for task in tasks)
        return [self._runner([task for task in tasks if task.device.name == name], queue, context) for name in names]

    def close(self) -> None:
        wait_awake(in_threads(pc.close for pc in self._pcs.values()))
        with suppress(OSError, asyncio.TimeoutError):
            self._client.close(timeout=GOODBYE_S)

    def _runner(self, tasks: list[Task], queue: TaskQueue, context: Context) -> Runner:
        device = tasks[0].device
        if device.spec.worker is None:
            return DeviceRunner(device, queue, context, partial(queue.upcoming, device.name))
        return RemoteRunner(
            tasks, self._pcs.get(device.spec.worker) or self._pc(device.spec.worker), self._offered, queue, context
        )

    def _pc(self, name: str) -> Pc:
        notify = partial(self._observer.notice, name)
        pc = Pc(self._client, name, self._addresses.get(name, ""), self._token, self._offered, notify)
        if name not in self._addresses:
            pc.lose(f"it is not connected (connected now: {', '.join(sorted(self._addresses)) or 'none'})")
        return pc


def is_exposed(address: str) -> bool:
    """Whether it is plain TCP to another machine. Raises `InputError` if it is no scheduler's address."""
    with suppress(ValueError):
        url = urlsplit(address if "://" in address else f"tcp://{address}")
        if url.scheme in ("tcp", "tls") and url.hostname and url.port:
            return url.scheme == "tcp" and not _is_loopback(url.hostname)
    raise InputError(f"'{address}' is not a scheduler's address", "Write tls://HOST:PORT or tcp://HOST:PORT.")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"

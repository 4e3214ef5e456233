"""On the controller: each step of a model's build is a Dask task, run once by whichever worker Dask chooses."""

from __future__ import annotations

import asyncio
import secrets
import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any

from distributed import Client, KilledWorker

from orchestrator.errors import JobError
from orchestrator.farm import plugins, station, transfer, wire
from orchestrator.farm.pc import Pc
from orchestrator.farm.transfer import OfferedFiles, Packed
from orchestrator.host.cache import cache_root, key_of
from orchestrator.models.toolchains import tools
from orchestrator.models.toolchains.tools import Tool, ToolResult
from orchestrator.sweep.context import Context

_LOOK_UP_S = 1


class Builds:
    def __init__(
        self, client: Client, token: str, pcs: Mapping[str, Pc], offered: OfferedFiles, context: Context
    ) -> None:
        self._client = client
        self._token = token
        self._pcs = pcs
        self._offered = offered
        self._context = context
        self._locks: dict[str, threading.Lock] = {}
        self._outcomes: dict[str, ToolResult] = {}

    def call(self, tool: Tool, request: Mapping[str, Any], timeout: float) -> ToolResult:
        """As `tools.call`."""
        key = key_of(tool.function, tools.content_of(request))
        with self._locks.setdefault(key, threading.Lock()), self._context.toolchains.once(f"farm {key} {timeout}"):
            if key in self._outcomes:
                return replace(self._outcomes[key], cached=True)
            outcome = self._on_a_worker(key, tool, self._offered.pack((tool, request, timeout)))
            self._outcomes[key] = outcome or tools.call(tool, request, self._context.toolchains, timeout)
            return self._outcomes[key]

    def _on_a_worker(self, key: str, tool: Tool, order: Packed) -> ToolResult | None:
        """None if no worker is left. One that made it in an earlier run has it in its cache, so is asked again."""
        note = cache_root() / "builders" / key
        unfit = {pc.name for pc in self._pcs.values() if pc.plugins.lack(plugins.needed_by_tool(tool), pc.name)}
        while alive := [pc for pc in self._pcs.values() if not pc.is_lost and pc.name not in unfit]:
            earlier = [pc for pc in alive if note.is_file() and pc.name == note.read_text()]
            if (ended := self._submit(order, earlier or alive)) is None or self._pcs[ended[0]].is_lost:
                continue
            name, attempted = ended
            try:
                outcome: ToolResult = transfer.unpack(wire.outcome(attempted), self._pcs[name].read)
            except JobError as error:
                # These two are that PC's trouble, so another PC may still build the model.
                if error.code not in ("unreachable", "toolchain"):
                    raise
                unfit.add(name)
            else:
                note.parent.mkdir(parents=True, exist_ok=True)
                note.write_text(name)
                return outcome
        return None

    def _submit(self, order: Packed, pcs: list[Pc]) -> tuple[str, bytes] | None:
        """None once all of these PCs are lost, for which Dask itself would wait for ever."""
        name = f"orch-build-{secrets.token_hex(8)}"
        future = self._client.submit(station.build, self._token, order, key=name, workers=[pc.address for pc in pcs])
        try:
            while not all(pc.is_lost for pc in pcs):
                self._context.stop_if_cancelled()
                with suppress(TimeoutError, asyncio.TimeoutError):
                    ended: tuple[str, bytes] = future.result(_LOOK_UP_S)
                    return ended
        except KilledWorker as error:
            problem = "each worker that took this build died"
            raise JobError(
                "build-failed", problem, "Give them more memory: see `dask worker --memory-limit`."
            ) from error
        except (CancelledError, OSError):
            for pc in pcs:
                pc.lose("the scheduler is gone")
        finally:
            future.release()  # Otherwise Dask would build it again if its worker died later.
        return None

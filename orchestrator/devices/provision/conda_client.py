"""Installs conda packages with rattler. It is a process of its own, so that it can be ended at any moment."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler
from rattler.package_streaming import download_bytes

FIRST_ANSWER_S = 8


def _say(line: str) -> None:
    """A line is one write: rattler's threads report too, and an error glued to their line would pass for progress."""
    print(f"{line}\n", end="", flush=True)


class _Progress(rattler.InstallerReporter):
    def __init__(self, total: int) -> None:
        super().__init__()
        self._total = total
        self._bytes: list[int] = []
        self._fifths = -1

    def on_download_start(self, cache_entry: int) -> int:
        self._bytes.append(0)
        return len(self._bytes) - 1

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._bytes[download_idx] = progress
        if (fifths := 5 * sum(self._bytes) // self._total) > self._fifths:
            self._fifths = fifths
            _say(f"progress {sum(self._bytes) / 1e6:.0f} of {self._total / 1e6:.0f} MB")


async def install(request: dict[str, Any]) -> None:
    config = rattler.Config.load_from_default_locations("pixi")
    channel = rattler.Channel(request["channel"])
    await _require_an_answer(channel, config)
    client = rattler.Client.from_config(config)
    cache = Path(request["cache"])
    subdir = rattler.Subdir(request["subdir"]) if request["subdir"] else rattler.Subdir.current()
    records = await rattler.solve(
        [channel],
        request["specs"],
        gateway=rattler.Gateway.from_config(config, cache / "index", client),
        platforms=[subdir, "noarch"],
        virtual_packages=_system(request["glibc"]) if request["subdir"] else rattler.VirtualPackage.detect(),
    )
    records = [one for one in records if one.name.normalized in request["wanted"]]
    await rattler.install(
        records,
        request["prefix"],
        cache_dir=cache / "packages",
        platform=subdir,
        alternative_target_prefix="/orch",  # Packages have their prefix written into them, and this one names no host.
        execute_link_scripts=False,
        show_progress=False,
        client=client,
        reporter=_Progress(sum(one.size or 1 for one in records)),  # type: ignore[abstract]
    )


async def _require_an_answer(channel: rattler.Channel, config: rattler.Config) -> None:
    """A network that drops every packet would otherwise keep the client waiting for minutes."""
    client = rattler.Client.from_config(config, max_retries=0)
    asking = asyncio.ensure_future(download_bytes(client, f"{channel.base_url}notices.json"))
    await asyncio.wait([asking], timeout=FIRST_ANSWER_S)
    if not asking.done():
        raise TimeoutError(f"{channel.name} gave no answer in {FIRST_ANSWER_S} s")
    asking.exception()  # Any answer will do, and the solver reports a refusal better.


def _system(glibc: str) -> list[rattler.GenericVirtualPackage]:
    versions = {"__unix": "0", "__linux": "4.18", "__glibc": glibc}
    return [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in versions.items()
    ]


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install(json.loads(sys.argv[1])))
    except Exception as error:  # noqa: BLE001 (rattler's errors share no base class)
        causes = [line.strip() for line in str(error).splitlines() if line.strip()] or [repr(error)]
        _say("; ".join(dict.fromkeys([causes[0], causes[-1]])))
        status = 1
    os._exit(status)  # rattler's threads can crash the interpreter while it shuts down.

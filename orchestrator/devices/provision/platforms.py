"""The kinds of device that an environment can be built for."""

from __future__ import annotations

import re
from dataclasses import dataclass

from orchestrator.devices.abi import abi_named
from orchestrator.devices.provision.packages import CannotProvision
from orchestrator.results.types import Facts


@dataclass(frozen=True)
class Platform:
    name: str
    abi: str
    loader: str
    oldest_kernel: tuple[int, int]  # Its glibc refuses to start on an older one.
    python: str
    conda: str | None  # This is conda-forge's name for it. Without one, everything comes from Debian.
    base_mb: int  # This is roughly what its Python and C libraries take to download.

    @property
    def minor(self) -> str:
        """Its Python's version, such as 3.12."""
        return ".".join(self.python.split(".")[:2])


PLATFORMS = {
    one.name: one
    for one in [
        Platform("linux-x86_64", "x86_64", "ld-linux-x86-64.so.2", (3, 2), "3.12.13", "linux-64", 63),
        Platform("linux-aarch64", "arm64", "ld-linux-aarch64.so.1", (3, 7), "3.12.13", "linux-aarch64", 44),
        Platform("linux-armv7", "armhf", "ld-linux-armhf.so.3", (3, 2), "3.13", None, 50),
    ]
}
OTHER_WAYS = "Install the runtime on the device, or put its benchmark program in a kit."


def platform_of(facts: Facts, machine: str) -> Platform:
    """It goes by the kernel, since the environment brings its own userland. Only a 64-bit kernel says armv8l."""
    abi = "arm64" if machine == "armv8l" else abi_named(machine, "linux")
    platform = next((one for one in PLATFORMS.values() if one.abi == abi), None)
    if platform is None or facts.os not in ("linux", "android"):
        raise CannotProvision(f"there is no environment for {facts.os} on {machine}", OTHER_WAYS)
    kernel = re.match(r"(\d{1,9})\.(\d{1,9})", facts.kernel or "")
    if kernel and (int(kernel[1]), int(kernel[2])) < platform.oldest_kernel:
        oldest = ".".join(map(str, platform.oldest_kernel))
        raise CannotProvision(f"the device's kernel is {facts.kernel}, older than Linux {oldest}", OTHER_WAYS)
    return platform

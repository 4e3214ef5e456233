"""Whether a device could run an environment, asked before anything is fetched for it."""

from __future__ import annotations

import re
from functools import cached_property
from shlex import quote

from orchestrator import registry
from orchestrator.devices.preflight.survey import noexec_mount
from orchestrator.devices.provision.environments import packages_for
from orchestrator.devices.provision.packages import CannotProvision
from orchestrator.devices.provision.platforms import OTHER_WAYS, Platform, platform_of
from orchestrator.devices.remote.cache import free_bytes
from orchestrator.devices.remote.sync import MAKE_ROOM
from orchestrator.devices.shell import script
from orchestrator.devices.tools import Tools
from orchestrator.results.types import Facts
from orchestrator.transports.base import Transport

ANSWER_S = 60


class Fitness:
    """One for each link. It costs one command, and only if a job needs an environment."""

    def __init__(self, transport: Transport, facts: Facts, tools: Tools) -> None:
        self._transport = transport
        self._facts = facts
        self._machine = tools.machine

    def platform_for(self, runtime: str) -> Platform:
        """Raises `CannotProvision` if the runtime's environment could not run here."""
        platform = platform_of(self._facts, self._machine)
        packages = packages_for(runtime, platform)
        if libraries := packages.device_libraries:
            if (self._facts.os, self._facts.abi) != ("linux", platform.abi):
                problem = f"it needs the libraries of linux/{platform.abi}, not {self._facts.os}/{self._facts.abi}"
                raise CannotProvision(problem, OTHER_WAYS)
            if absent := [path for path in libraries if path not in self._values("library")]:
                raise CannotProvision(f"the device has no {absent[0]}", "Install the vendor's library there.")
        if mount := noexec_mount("".join(self._values("workdir")), self._values("mount")):
            fix = "Set the device's 'workdir' to a folder on another file system."
            raise CannotProvision(f"no program can run in {self._facts.workdir}, since {mount} is mounted noexec", fix)
        self._require_room(packages.platforms[platform.name])
        return platform

    def _require_room(self, size_mb: int) -> None:
        free = free_bytes(self._said)
        if free is not None and free < size_mb * 1e6 and (most := free + self._cached_bytes) < size_mb * 1e6:
            problem = f"it needs {size_mb} MB, and {self._facts.workdir} has room for {most / 1e6:,.0f} MB"
            raise CannotProvision(problem, MAKE_ROOM)

    def _values(self, key: str) -> list[str]:
        return re.findall(f"^{key}=(.*)$", self._said, re.MULTILINE)

    @cached_property
    def _said(self) -> str:
        paths = [path for one in registry.device_packages().values() for path in one.device_libraries]
        lines = [f"workdir={quote(self._facts.workdir)}", "mounts", """df -Pk "$workdir/" | sed -n '$s/^/df /p'"""]
        lines += [f"[ -e {quote(path)} ] && echo library={quote(path)}" for path in paths]
        return self._ask(script("tools.sh") + "\n".join([*lines, ""]).encode())

    @cached_property
    def _cached_bytes(self) -> int:
        """The cache holds the environment already, or can be emptied for it."""
        kilobytes = re.match(r"\d{1,18}", self._ask(f"du -sk {quote(self._facts.workdir)}/cache\n".encode()))
        return int(kilobytes[0]) * 1024 if kilobytes else 0

    def _ask(self, text: bytes) -> str:
        return self._transport.run("sh -s fitness", stdin=[text], timeout=ANSWER_S).stdout.decode(errors="replace")

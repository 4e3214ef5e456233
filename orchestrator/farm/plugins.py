"""Whether a lab PC has the plug-ins that a job or a build needs, with the same code as the controller's."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orchestrator import registry
from orchestrator.host.cache import key_of
from orchestrator.host.hashes import sha256_of
from orchestrator.models.toolchains.tools import Tool
from orchestrator.registry import MissingPlugin, Plugin
from orchestrator.sweep.planning.plan import Task


@dataclass(frozen=True)
class Installed:
    """One machine's plug-ins, by name."""

    editions: dict[str, str]
    failures: dict[str, str]

    def lack(self, needed: Iterable[str], worker: str) -> MissingPlugin | None:
        """Asked on the controller, of what a worker reported."""
        for name in needed:
            if name not in installed().editions or self.editions.get(name) == installed().editions[name]:
                continue
            if name in self.editions:
                problem = f"the worker '{worker}' has another version of the plug-in '{name}'"
            elif name in self.failures:
                problem = f"on the worker '{worker}', {self.failures[name]}"
            else:
                problem = f"the worker '{worker}' lacks the plug-in '{name}'"
            fix = "Install this machine's version of it on that PC, and restart the worker. Then use --rerun-failed."
            return MissingPlugin(problem, fix)
        return None


@cache
def installed() -> Installed:
    failures = {name: error.message for name, error in registry.all_failures().items()}
    # A plug-in from outside may have failed because it took the name of one of orch's own.
    working = (one for one in registry.plugins() if one.is_built_in or one.entry.name not in failures)
    return Installed({plugin.entry.name: _edition(plugin) for plugin in working}, failures)


def needed_by_task(task: Task) -> list[str]:
    job = task.job
    formats = [model.format for model in (job.source, job.reference) if model]
    parts = {("runtime", task.runtime.name), ("accelerator", (task.device.spec.accelerator or "").lower())}
    parts |= {("format", name) for name in formats} | {("step", step.name) for step in job.spec.prepare}
    return [plugin.entry.name for plugin in registry.plugins() if plugin.parts & parts]


def needed_by_tool(tool: Tool) -> list[str]:
    return [
        plugin.entry.name
        for plugin in registry.plugins()
        if tool.module.startswith(f"{plugin.package}.") or ("toolchain", tool.toolchain) in plugin.parts
    ]


def _edition(plugin: Plugin) -> str:
    """A hash of its package's sources."""
    if plugin.is_built_in:  # `wire.edition` covers these.
        return ""
    module = sys.modules[plugin.package]
    files = [file for folder in getattr(module, "__path__", []) for file in Path(folder).rglob("*.py")]
    return key_of(sorted(map(sha256_of, files or [Path(str(module.__file__))])))

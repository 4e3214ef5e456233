"""Finding the backends, each of which is all that orch knows of one vendor.

A backend is a `Backend` record in the entry-point group `orch.backends`. Nothing else imports one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from orchestrator.errors import OrchError

if TYPE_CHECKING:
    from orchestrator.devices.accelerators import Accelerator
    from orchestrator.devices.bundle.kits import KitLayout
    from orchestrator.devices.provision.packages import DevicePackages
    from orchestrator.models.building.steps import Step
    from orchestrator.models.examine import OperatorSupport
    from orchestrator.models.reading.formats import Format
    from orchestrator.models.toolchains.environments import Toolchain
    from orchestrator.runtimes.base import Runtime
    from orchestrator.runtimes.command_line import CommandLine

GROUP = "orch.backends"


@dataclass(frozen=True)
class Backend:
    """Every run loads each of these records, so the module that holds one must import nothing heavy."""

    formats: Sequence[Format] = ()
    steps: Sequence[Step] = ()
    toolchains: Sequence[Toolchain] = ()
    accelerators: Sequence[Accelerator] = ()
    # Each runtime's class is named as "module:Class", and imported only by a job that uses it.
    runtimes: Mapping[str, str] = field(default_factory=dict)
    # Each function generates the model that `builtin:NAME` stands for.
    builtin_models: Mapping[str, Callable[[], Path]] = field(default_factory=dict)
    kit_layout: KitLayout | None = None
    operator_support: OperatorSupport | None = None
    command_line: CommandLine | None = None
    # What to provision on a device that lacks a runtime, by the runtime's name.
    device_packages: Mapping[str, DevicePackages] = field(default_factory=dict)
    # `orch doctor` looks for these modules in a device's Python, besides those of `device_packages`.
    device_modules: Sequence[str] = ()
    # Preflight tells users where to get a missing library, by its file name.
    library_sources: Mapping[str, str] = field(default_factory=dict)


@cache
def backends() -> list[Backend]:
    """They come in the order of their names, which settles ties the same way on every machine."""
    found = {entry.name: entry for entry in metadata.entry_points(group=GROUP)}
    if not found:
        raise OrchError("orch finds none of its backends", "Install it again: run `pip install .` in its folder.")
    return [found[name].load() for name in sorted(found)]


@cache
def formats() -> dict[str, Format]:
    return {one.name: one for backend in backends() for one in backend.formats}


@cache
def steps() -> dict[str, Step]:
    return {one.name: one for backend in backends() for one in backend.steps}


@cache
def toolchains() -> dict[str, Toolchain]:
    return {one.name: one for backend in backends() for one in backend.toolchains}


@cache
def accelerators() -> dict[str, Accelerator]:
    return {one.name: one for backend in backends() for one in backend.accelerators}


def runtime_names() -> list[str]:
    return [name for backend in backends() for name in backend.runtimes]


@cache
def runtime(name: str) -> Runtime[Any]:
    reference = next(backend.runtimes[name] for backend in backends() if name in backend.runtimes)
    found: Runtime[Any] = resolve_name(reference)()
    return found


@cache
def device_packages() -> dict[str, DevicePackages]:
    return {runtime: packages for backend in backends() for runtime, packages in backend.device_packages.items()}


def device_modules() -> list[str]:
    provisioned = [packages.module for packages in device_packages().values()]
    return sorted([*provisioned, *(name for backend in backends() for name in backend.device_modules)])

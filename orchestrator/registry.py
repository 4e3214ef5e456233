"""Finding the backends, each of which is all that orch knows of one vendor.

A backend is a `Backend` record in the entry-point group `orch.backends`. Nothing else imports one. One that fails
to load is reported and left out, so that it cannot stop the jobs of the others.
"""

from __future__ import annotations

import difflib
import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from traceback import walk_tb
from typing import TYPE_CHECKING, Any

from orchestrator.errors import JobError, OrchError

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
    # This "module:function" takes a `ModelOnDevice`, and gives a `Candidate` for each variant that `orch tune` is to
    # try. Without one, each runtime is tried with its default options.
    candidates: str | None = None


class MissingPlugin(JobError):
    def __init__(self, message: str, fix: str) -> None:
        super().__init__("missing-plugin", message, fix)


@dataclass(frozen=True)
class Plugin:
    """A backend with its entry point. orch's own backends are plug-ins too."""

    entry: metadata.EntryPoint
    backend: Backend

    @property
    def package(self) -> str:
        return self.entry.module.partition(".")[0]

    @property
    def is_built_in(self) -> bool:
        return _is_built_in(self.entry)

    @property
    def parts(self) -> set[tuple[str, str]]:
        """The kind and the name of each thing that it adds. No two plug-ins may add the same."""
        backend = self.backend
        names = {
            "plug-in": [self.entry.name],
            "runtime": [*backend.runtimes, *backend.device_packages],
            "format": [one.name for one in backend.formats],
            "step": [one.name for one in backend.steps],
            "toolchain": [one.name for one in backend.toolchains],
            "accelerator": [one.name for one in backend.accelerators],
            "built-in model": list(backend.builtin_models),
        }
        return {(kind, name) for kind in names for name in names[kind]}


def plugins() -> list[Plugin]:
    """orch's own come first, and then by name, which settles ties the same way on every machine."""
    return _load_all()[0]


def failures() -> dict[str, MissingPlugin]:
    """Why each of the other plug-ins did not load, by its name."""
    return _load_all()[1]


def all_failures() -> dict[str, MissingPlugin]:
    """Also those of plug-ins from outside whose runtimes do not load, which takes importing each runtime."""
    found = dict(failures())
    for plugin in plugins():
        try:
            for name in [] if plugin.is_built_in else plugin.backend.runtimes:
                runtime(name)
        except MissingPlugin as error:
            found[plugin.entry.name] = error
    return found


def failure_behind(kind: str, name: str, known: Collection[str]) -> MissingPlugin | None:
    """A plug-in that did not load cannot say what it adds, so an unknown name may be its own, unless it is a slip."""
    if not name or name in known or not failures():
        return None
    if name in failures():
        return failures()[name]
    if is_slip(name, known):
        return None
    causes = "; ".join(error.message for error in failures().values())
    fixes = " ".join(error.fix for error in failures().values())
    return MissingPlugin(f"no {kind} is called '{name}', and {causes}", fixes)


def plugin_behind(error: BaseException) -> Plugin | None:
    """The plug-in from outside whose code the error passed through."""
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in walk_tb(error.__traceback__)}
    return next((plugin for plugin in plugins() if not plugin.is_built_in and plugin.package in packages), None)


def is_slip(name: str, known: Collection[str]) -> bool:
    return bool(difflib.get_close_matches(name, known, cutoff=0.8))


def backends() -> list[Backend]:
    return [plugin.backend for plugin in plugins()]


@cache
def _load_all() -> tuple[list[Plugin], dict[str, MissingPlugin]]:
    entries = sorted(metadata.entry_points(group=GROUP), key=lambda one: (not _is_built_in(one), one.name, one.value))
    if not any(map(_is_built_in, entries)):
        raise OrchError("orch finds none of its backends", "Install it again: run `pip install .` in its folder.")
    loaded: list[Plugin] = []
    failed: dict[str, MissingPlugin] = {}
    for entry in entries:
        try:
            loaded.append(_load(entry, loaded))
        except MissingPlugin as error:
            failed[entry.name] = error
            logging.getLogger("orch").warning("warning: %s", error)
    return loaded, failed


def _is_built_in(entry: metadata.EntryPoint) -> bool:
    return entry.value.startswith("orchestrator.")


def _load(entry: metadata.EntryPoint, earlier: Sequence[Plugin]) -> Plugin:
    with _loading(entry):
        plugin = Plugin(entry, entry.load())
        if not isinstance(plugin.backend, Backend):
            raise TypeError(f"{entry.value} is not a Backend")
        for other in earlier:
            if shared := plugin.parts & other.parts:
                kind, name = min(shared)
                raise ValueError(f"the {kind} '{name}' already comes from {other.entry.value}")
        for name in [*plugin.backend.runtimes, *(one.name for one in plugin.backend.steps)]:
            if name != name.lower():  # A playbook's names are put in lower case before they are looked up.
                raise ValueError(f"the name '{name}' is not in lower case")
        # One command looks for every backend's modules on a device, and a dotted name would make it fail.
        for module in _device_modules_of(plugin.backend):
            if not module.isidentifier():
                raise ValueError(f"'{module}' is not the name of a top-level module")
        return plugin


@contextmanager
def _loading(entry: metadata.EntryPoint) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:  # Importing a module can do anything.
        source = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value
        problem = f"the plug-in '{entry.name}' ({source}) failed to load: {type(error).__name__}: {error}"
        raise MissingPlugin(problem, f"Mend, upgrade or uninstall {source}.") from error


@cache
def formats() -> dict[str, Format]:
    return {one.name: one for backend in backends() for one in backend.formats}


@cache
def steps() -> dict[str, Step]:
    return {one.name: one for backend in backends() for one in backend.steps}


@cache
def toolchains() -> dict[str, Toolchain]:
    return {one.name: one for backend in backends() for one in backend.toolchains}


def step(name: str) -> Step:
    if name not in steps():
        raise _absent("step", name, steps())
    return steps()[name]


def toolchain(name: str) -> Toolchain:
    if name not in toolchains():
        raise _absent("toolchain", name, toolchains())
    return toolchains()[name]


def _absent(kind: str, name: str, known: Collection[str]) -> MissingPlugin:
    """For a name that a plug-in's record gave, or that was let through because a broken plug-in may have it."""
    unknown = MissingPlugin(f"no plug-in adds the {kind} '{name}'", "Install the one that does.")
    return failure_behind(kind, name, known) or unknown


@cache
def accelerators() -> dict[str, Accelerator]:
    return {one.name: one for backend in backends() for one in backend.accelerators}


def runtime_names() -> list[str]:
    return [name for backend in backends() for name in backend.runtimes]


@cache
def runtime(name: str) -> Runtime[Any]:
    """Raises `MissingPlugin` if its class does not load, or if a format names a runtime that no plug-in adds."""
    plugin = next((plugin for plugin in plugins() if name in plugin.backend.runtimes), None)
    if plugin is None:
        raise _absent("runtime", name, runtime_names())
    with _loading(plugin.entry):
        found: Runtime[Any] = resolve_name(plugin.backend.runtimes[name])()
        if getattr(found, "name", None) != name or not hasattr(getattr(found, "options_type", None), "takes"):
            raise TypeError(f"{type(found).__name__} needs name = '{name}', and RuntimeOptions as its options_type")
        return found


def working_runtimes() -> Iterator[Runtime[Any]]:
    for name in runtime_names():
        with suppress(MissingPlugin):
            yield runtime(name)


@cache
def device_packages() -> dict[str, DevicePackages]:
    return {runtime: packages for backend in backends() for runtime, packages in backend.device_packages.items()}


def device_modules() -> list[str]:
    return sorted(name for backend in backends() for name in _device_modules_of(backend))


def _device_modules_of(backend: Backend) -> list[str]:
    return [*(packages.module for packages in backend.device_packages.values()), *backend.device_modules]

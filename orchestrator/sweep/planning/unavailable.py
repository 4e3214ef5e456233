"""A job whose plug-in did not load. It stays in the plan and fails there, so that the other jobs run."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator import registry
from orchestrator.registry import MissingPlugin
from orchestrator.runtimes.base import Binding, Job, Runtime, RuntimeOptions, Target
from orchestrator.spec.inventory import Device
from orchestrator.spec.playbook import BUILTIN, Cell, JobSpec


@dataclass
class Unavailable(Runtime[RuntimeOptions]):
    name: str  # type: ignore[misc]  # It stands for any runtime, so the name is not the class's.
    problem: str
    fix: str
    options_type = RuntimeOptions

    def bind(self, job: Job[RuntimeOptions], target: Target, answer: str | None) -> Binding:
        raise MissingPlugin(self.problem, self.fix)


def missing_runtime(name: str) -> MissingPlugin | None:
    """Why a job cannot have this runtime, if a plug-in is the cause."""
    if name not in registry.runtime_names():
        return registry.failure_behind("runtime", name, registry.runtime_names())
    try:
        registry.runtime(name)
    except MissingPlugin as error:
        return error
    return None


def missing_accelerator(device: Device) -> MissingPlugin | None:
    name = (device.spec.accelerator or "").strip().lower()
    return registry.failure_behind("accelerator", name, registry.accelerators())


def missing_reader(model: Path | str) -> MissingPlugin | None:
    """For a model that could not be read. Text is the name of a built-in model."""
    if isinstance(model, str):
        known = [name for backend in registry.backends() for name in backend.builtin_models]
        return registry.failure_behind("built-in model", model.removeprefix(BUILTIN), known)
    known = [suffix for one in registry.formats().values() for reader in one.readers for suffix in reader.suffixes]
    return registry.failure_behind("format", model.suffix.lower(), known) if model.is_file() else None


def options_of(runtimes: Iterable[str]) -> set[str]:
    """It leaves out the runtimes that are unknown, or do not load."""
    working = (name for name in runtimes if name in registry.runtime_names() and not missing_runtime(name))
    return {option for name in working for option in registry.runtime(name).options_type.model_fields}


def require_plugins(spec: JobSpec) -> None:
    steps = [registry.failure_behind("step", step.name, registry.steps()) for step in spec.prepare]
    if error := next(filter(None, [missing_runtime((spec.runtime or "").lower()), *steps]), None):
        raise error


def unavailable(cell: Cell, error: MissingPlugin) -> tuple[Runtime[Any], Job[Any]]:
    """The model is not read, and what concerns it is left out, since only the plug-in may understand them."""
    runtime = Unavailable((cell.spec.runtime or "unknown").lower(), error.message, error.fix)
    spec = cell.spec.model_copy(update={"prepare": [], "check": False})
    return runtime, Job(cell.name, cell.params, spec, RuntimeOptions(), {})

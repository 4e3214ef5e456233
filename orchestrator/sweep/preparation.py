"""A job's `prepare:` steps, and the conversions that its runtime needs: planned, then built for one device."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.devices.accelerators import find_accelerator
from orchestrator.errors import InputError, JobError
from orchestrator.models.build import Builder
from orchestrator.models.feed import Fed, Feed
from orchestrator.models.inputs import Input
from orchestrator.models.model import Model
from orchestrator.models.route import Stage, plan_route
from orchestrator.models.toolchains import Toolchains, require_obtainable
from orchestrator.results.types import BuildStep, Facts
from orchestrator.runtimes.base import Job, Runtime
from orchestrator.spec.inventory import Device


@dataclass(frozen=True)
class _PreparedJob(Job[Any]):
    origin: Fed | None = None


def planned_steps(job: Job[Any], runtime: Runtime[Any], device: Device, toolchains: Mapping[str, Path]) -> list[str]:
    """The steps as text. Raises `InputError` for a job that cannot be prepared, whatever the device turns out to be."""
    stages = _stages(job, runtime, device, None)
    for stage in stages:
        require_obtainable(stage.tool.toolchain, toolchains)
    if stages and (accelerator := runtime.accelerator(job, device, None)):
        require_obtainable(find_accelerator(accelerator).toolchain, toolchains)
    return list(map(str, stages))


def prepare(
    job: Job[Any],
    runtime: Runtime[Any],
    device: Device,
    facts: Facts,
    toolchains: Toolchains,
    log_folder: Path,
    on_step: Callable[[str], None],
) -> tuple[Job[Any], list[BuildStep]]:
    """The job with the model that will run, and inputs to suit it."""
    stages = _stages(job, runtime, device, facts)
    if not stages:
        return job, []
    for stage in stages:
        if stage.lacks_target:
            problem = f"{stage.name} has no target, and {device.name} does not suggest one"
            raise JobError("build-failed", problem, f"Give it one: {{{stage.name}: {{target: NAME}}}}.")
    feed = Feed(job.spec.inputs, job.spec.seed)
    build = Builder(feed, toolchains, log_folder, on_step, check=job.spec.check is not False).build(job.model, stages)
    changes = {"source": build.result.model, "inputs": build.result.required_inputs(), "origin": build.origin}
    return _PreparedJob(**{**vars(job), **changes}), build.steps


def reference_of(job: Job[Any]) -> tuple[Model, list[Input]]:
    """The model and inputs whose outputs a job from `prepare` should match: its source's, unless a step cut it."""
    if isinstance(job, _PreparedJob) and job.origin:
        return job.origin.model, job.origin.required_inputs()
    return job.model, job.inputs


def _stages(job: Job[Any], runtime: Runtime[Any], device: Device, facts: Facts | None) -> list[Stage]:
    if not runtime.formats:
        if job.spec.prepare:
            raise InputError(f"the {runtime.name} runtime would ignore 'prepare'", "Use `orch model convert` first.")
        return []
    stages = plan_route(job.model, job.spec.prepare, runtime.formats)
    if not any(stage.lacks_target for stage in stages):
        return stages
    target = runtime.build_target(job, device, facts)
    return [stage.aimed_at(target, device.name) for stage in stages]

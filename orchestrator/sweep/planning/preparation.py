"""Building a job's model for one device: its `prepare:` steps, and the conversions that its runtime needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.errors import JobError
from orchestrator.models.building.build import Builder
from orchestrator.models.building.matching import InputMatcher
from orchestrator.models.building.route import aim_route, plan_route
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.runtimes.base import Job
from orchestrator.sweep.planning.fixed_files import require_unchanged, unchanged
from orchestrator.sweep.planning.plan import Task


def prepare(
    task: Task,
    job: Job[Any],
    target: str | None,
    toolchains: Toolchains,
    log_folder: Path,
    on_step: Callable[[str], None],
) -> Job[Any]:
    """The job with the model that will run, and inputs to suit it. `job` is the task's, as its runtime adapted it."""
    route = plan_route(job.model, job.spec.prepare, task.runtime.formats)
    route = aim_route(route, target, task.device.name)
    if not route:
        return job
    for planned in route:
        if planned.lacks_target:
            problem = f"{planned.name} has no target, and {task.device.name} does not suggest one"
            raise JobError("build-failed", problem, f"Give it one: {{{planned.name}: {{target: NAME}}}}.")
    matcher = InputMatcher.of(job.spec)
    builder = Builder(matcher, toolchains, log_folder, on_step, check=job.spec.check is not False)
    require_unchanged(task.fixed)  # A build can take long, so it is not begun in vain.
    with unchanged(*task.fixed):
        build = builder.build(job.model, route)
    roundings = tuple(filter(None, (planned.step.rounding(planned.options) for planned in route)))
    return replace(
        job, source=build.result.model, inputs=build.result.required_inputs(), build=build, roundings=roundings
    )

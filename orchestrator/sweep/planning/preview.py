"""What a dry run gives."""

from __future__ import annotations

from typing import Any

from orchestrator.devices.provision.environments import forecast
from orchestrator.sweep.planning.plan import Plan

# Each job that would run has the fields that its result would start with.
PlannedJobs = list[dict[str, Any]]


def planned_jobs(plan: Plan) -> PlannedJobs:
    return [
        task.describe()
        | ({"device": f"any of {task.pool}"} if task.pool else {})
        | {"provision": forecast(task.runtime.name, task.device.spec)}
        for task in {task.position: task for task in plan.tasks}.values()
    ]

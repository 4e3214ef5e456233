"""What a run was asked to do, kept so that it can be finished later with the same inputs."""

from __future__ import annotations

from typing import Any

from orchestrator.devices.files import File
from orchestrator.devices.kits import check_kit
from orchestrator.errors import InputError
from orchestrator.hashes import sha256_of_each
from orchestrator.hostcache import key_of
from orchestrator.results.store import Store
from orchestrator.sweep import journal
from orchestrator.sweep.board import Board
from orchestrator.sweep.plan import Plan

_SHOWN = 10


def record_of(plan: Plan) -> dict[str, Any]:
    return {"devices": plan.device_selectors, "jobs": plan.job_selectors, "only": plan.only, "inputs": _inputs(plan)}


def require_same_inputs(plan: Plan, record: dict[str, Any], run_id: str) -> None:
    """Half a run with one model and half with another would be no run at all."""
    before, now = record["inputs"], _inputs(plan)
    changes = [
        f"{name} {'is new' if name not in before else 'is gone' if name not in now else 'has changed'}"
        for name in {**before, **now}
        if before.get(name) != now.get(name)
    ]
    if changes:
        more = [f"and {len(changes) - _SHOWN} more"] if len(changes) > _SHOWN else []
        problem = "\n  ".join([f"the inputs of run {run_id} are no longer the same:", *changes[:_SHOWN], *more])
        raise InputError(problem, "Put them back, or start a new run.")


def remaining(plan: Plan, store: Store, run_id: str) -> Board:
    """The tasks with no result. One that is still on a device comes first there, and a pool's come last."""
    finished, at_work = store.positions(run_id), journal.devices_at_work(store.run_folder(run_id))
    tasks = [task for task in plan.tasks if task.position not in finished]
    tasks.sort(key=lambda task: (at_work.get(task.position) != task.device.name, task.pool is not None))
    return Board(tasks, at_work)


def _inputs(plan: Plan) -> dict[str, str]:
    """A hash for each thing that decides a result, under a name that a user would know it by."""
    inputs, files = {}, []
    for device in {task.device.name: task.device for task in plan.tasks}.values():
        spec = device.spec
        inputs[f"device '{device.name}'"] = key_of(spec.url, spec.accelerator, spec.env, spec.python, repr(device.kit))
        files += [entry.source for entry in check_kit(device.kit).values() if isinstance(entry, File)]
    settings: dict[str, list[object]] = {}
    for job in {id(task.job): task.job for task in plan.tasks}.values():
        settings.setdefault(job.name, []).append((repr(job.spec), repr(job.options)))
        files += [entry.source for entry in job.files.values() if isinstance(entry, File)]
        files += [
            *(job.source.files.values() if job.source else []),
            *(one.data for one in job.spec.inputs if one.data),
        ]
    inputs |= {f"job '{name}'": key_of(cells) for name, cells in settings.items()}
    inputs["the list of jobs on each device"] = key_of([(task.position, task.identity) for task in plan.tasks])
    return inputs | {str(path): sha256 for path, sha256 in sha256_of_each(dict.fromkeys(files)).items()}

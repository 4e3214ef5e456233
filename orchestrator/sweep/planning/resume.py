"""What a run was asked to do, kept so that it can be finished later with the same inputs."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from orchestrator.devices.bundle.files import File
from orchestrator.devices.bundle.kits import check_kit
from orchestrator.errors import InputError
from orchestrator.host.cache import key_of
from orchestrator.host.hashes import sha256_of_each
from orchestrator.spec.section import Section
from orchestrator.sweep.planning.plan import Plan
from orchestrator.sweep.planning.released import as_first_release_wrote

# The first release's records have no "format". They are format 1.
FORMAT = 2
_SHOWN = 10


def record_of(plan: Plan) -> dict[str, Any]:
    selectors = {"devices": plan.device_selectors, "jobs": plan.job_selectors, "only": plan.only}
    tuning = {"tuning": plan.tuning} if plan.tuning else {}
    inputs = _inputs(plan, _changed_keys)
    return {"format": FORMAT, **selectors, **tuning, "rerun_of": plan.rerun_of, "inputs": inputs}


def require_same_inputs(plan: Plan, record: dict[str, Any], run_id: str) -> None:
    """Half a run with one model and half with another would be no run at all."""
    found = record.get("format", 1)
    if found > FORMAT:
        raise InputError(f"run {run_id} was started by a later orch", "Upgrade orch.")
    before = record["inputs"]
    now = _inputs(plan, as_first_release_wrote if found == 1 else _changed_keys)
    changes = [
        f"{name} {'is new' if name not in before else 'is gone' if name not in now else 'has changed'}"
        for name in {**before, **now}
        if before.get(name) != now.get(name)
    ]
    if changes:
        more = [f"and {len(changes) - _SHOWN} more"] if len(changes) > _SHOWN else []
        problem = "\n  ".join([f"the inputs of run {run_id} are no longer the same:", *changes[:_SHOWN], *more])
        raise InputError(problem, "Put them back, or start a new run.")


def _changed_keys(section: Section, _place: str) -> object:
    """Keys at their defaults are left out, so that a key which a later release adds cannot refuse this run."""
    return section.model_dump(mode="json", exclude_defaults=True)


def _inputs(plan: Plan, describe: Callable[[Section, str], object]) -> dict[str, str]:
    """A hash for each thing that decides a result, under a name that a user would know it by."""
    inputs: dict[str, str] = {}
    files: list[Path] = []
    for device in {task.device.name: task.device for task in plan.tasks}.values():
        spec = device.spec
        kit = describe(device.kit, "kit")
        inputs[f"device '{device.name}'"] = key_of(spec.url, spec.accelerator, spec.env, spec.python, kit)
        files += [entry.source for entry in check_kit(device.kit).values() if isinstance(entry, File)]
    settings: dict[str, list[object]] = {}
    for task in {id(task.job): task for task in plan.tasks}.values():
        job = task.job
        options = describe(job.options, f"runtime.{task.runtime.name}")
        if evaluation := task.evaluation:
            inputs[f"the data set of job '{job.name}' {job.params or ''}".strip()] = evaluation.planned.key
            files += evaluation.script_files
        settings.setdefault(job.name, []).append((describe(job.spec, "job"), options))
        files += [entry.source for entry in job.files.values() if isinstance(entry, File)]
        files += [
            *(job.source.files.values() if job.source else []),
            *(job.reference.files.values() if job.reference else []),
            *(one.data for one in job.spec.inputs if one.data),
        ]
    inputs |= {f"job '{name}'": key_of(cells) for name, cells in settings.items()}
    inputs["the list of jobs on each device"] = key_of([(task.position, task.identity) for task in plan.tasks])
    return inputs | {str(path): sha256 for path, sha256 in sha256_of_each(dict.fromkeys(files)).items()}

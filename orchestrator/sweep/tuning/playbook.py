"""The playbook of a tuning's winners."""

from __future__ import annotations

import io
import os
import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from orchestrator.errors import InputError
from orchestrator.results.types import Result, Run
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.tuning.planning import Request, TuningPlan
from orchestrator.sweep.tuning.variants import Variant


def check_output(path: Path) -> None:
    """So that a whole tuning does not end in a file that cannot be written."""
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write the playbook {path}", "Name a file in a folder that exists and is writable.")


def write_playbook(path: Path, tuning: TuningPlan, run: Run) -> bool:
    """It has a job for each device that has a winner, and is not written if none has."""
    results = {result.identity: result for result in run.results}
    jobs = {}
    for device, tasks in tuning.plan.by_device().items():
        for task, variant in zip(tasks, tuning.request.variants[device], strict=True):
            if variant.params == (run.tuning or {})[device].best:
                name = task.job.name if len(tuning.request.variants) == 1 else f"{task.job.name}-{device}"
                jobs[name] = _job(task, variant, results[task.identity], tuning.request)
    if not jobs:
        return False
    text = io.StringIO()
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump({"jobs": _portable(jobs, path, tuning.data.calibration if tuning.data else None)}, text)
    path.write_text(f"# The winners of `orch tune`, from run {run.run_id}.\n{text.getvalue()}", encoding="utf-8")
    return True


def _job(task: Task, variant: Variant, result: Result, request: Request) -> dict[str, Any]:
    """The user's own keys are taken from the task, in which their paths have been resolved."""
    given = task.job.spec.model_dump(include={*request.job}, exclude_defaults=True)
    evaluate = given.pop("evaluate", None)
    job = {"model": given["model"], **({} if request.urls else {"devices": [task.device.name]})}
    job |= variant.job_keys | given
    if result.evaluation:
        job["evaluate"] = evaluate | {"max_drop": request.max_drop_text}
    return job | {key: result.settings[key] for key in ("warmup", "repeats")}


def _portable(value: Any, playbook: Path, calibration: Path | None) -> Any:
    """With paths that start from the playbook, and none in the host's cache, which `orch clean` may empty."""
    if isinstance(value, dict):
        return {key: _portable(one, playbook, calibration) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(one, playbook, calibration) for one in value]
    if calibration and value == str(calibration):
        # The name follows the samples' content, so the folder never holds those of another tuning too.
        value = playbook.with_name(f"calibration-{calibration.name[:8]}")
        shutil.copytree(calibration, value, dirs_exist_ok=True)
    return os.path.relpath(value.resolve(), playbook.parent.resolve()) if isinstance(value, Path) else value

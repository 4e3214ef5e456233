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
from orchestrator.sweep.tuning.data import PartedData
from orchestrator.sweep.tuning.planning import Request, TuningPlan
from orchestrator.sweep.tuning.variants import Variant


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
    try:
        yaml.dump({"jobs": _portable(jobs, path, tuning.data)}, text)
        path.write_text(f"# The winners of `orch tune`, from run {run.run_id}.\n{text.getvalue()}", encoding="utf-8")
    except OSError as error:
        fix = f"The tuning is stored. Mend that, and `orch run --resume {run.run_id}` writes the playbook."
        raise InputError(f"cannot write the playbook {path}: {error.strerror or error}", fix) from error
    return True


def _job(task: Task, variant: Variant, result: Result, request: Request) -> dict[str, Any]:
    """The user's own keys are taken from the task, in which their paths have been resolved."""
    given = task.job.spec.model_dump(include={*request.job, "inputs"}, exclude_defaults=True)
    evaluate = given.pop("evaluate", None)
    job = {"model": given["model"]}
    if len(request.urls) != 1:  # A lone URL's device may have any name in the inventory that runs the playbook.
        job["devices"] = [task.device.name]
    job |= variant.job_keys | given
    if result.evaluation:
        job["evaluate"] = evaluate | {"max_drop": request.max_drop_text}
    return job | {key: result.settings[key] for key in ("warmup", "repeats")}


def _portable(value: Any, playbook: Path, data: PartedData | None) -> Any:
    """With paths that start from the playbook, and none in the host's cache, which `orch clean` may empty."""
    if isinstance(value, dict):
        return {key: _portable(one, playbook, data) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(one, playbook, data) for one in value]
    # A copy's name follows its content, so it is never mixed up with another tuning's.
    if data and data.calibration and value == str(data.calibration):
        value = playbook.with_name(f"calibration-{data.calibration.name[:8]}")
        shutil.copytree(data.calibration, value, dirs_exist_ok=True)
    elif data and data.sample and value == data.sample:
        value = playbook.with_name(f"sample-{data.sample.parent.name[:8]}.npz")
        shutil.copyfile(data.sample, value)
    return os.path.relpath(value.resolve(), playbook.parent.resolve()) if isinstance(value, Path) else value

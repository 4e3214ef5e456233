"""The playbook of a tuning's winners."""

from __future__ import annotations

import io
import os
import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from orchestrator.errors import InputError
from orchestrator.results.types import Run
from orchestrator.sweep.tuning.planning import TuningPlan


def check_output(path: Path) -> None:
    """So that a whole tuning does not end in a file that cannot be written."""
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write the playbook {path}", "Name a file in a folder that exists and is writable.")


def write_playbook(path: Path, tuning: TuningPlan, run: Run) -> bool:
    """It has a job for each device that has a winner, and is not written if none has."""
    jobs = {}
    for device, tasks in tuning.plan.by_device().items():
        best = (run.tuning or {})[device].best
        for task, variant in zip(tasks, tuning.request.variants[device], strict=True):
            if variant.params != best:
                continue
            result = next(one for one in run.results if one.identity == task.identity)
            own = {*tuning.request.job} - (set() if result.evaluation else {"evaluate"})
            job = task.job.spec.model_dump(include=own, exclude_defaults=True)
            job = (
                {"model": job["model"], **({} if tuning.request.urls else {"devices": [device]})}
                | variant.job_keys
                | job
            )
            job |= {key: result.settings[key] for key in ("warmup", "repeats")}
            jobs[task.job.name if len(tuning.request.variants) == 1 else f"{task.job.name}-{device}"] = job
    if not jobs:
        return False
    text = io.StringIO()
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump({"jobs": _portable(jobs, path, tuning.data.calibration if tuning.data else None)}, text)
    path.write_text(f"# The winners of `orch tune`, from run {run.run_id}.\n{text.getvalue()}", encoding="utf-8")
    return True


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

"""A model and its inputs, as the fields of a worker's request."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator.models.inputs import Input
from orchestrator.models.model import Model
from orchestrator.models.scripts import script_files
from orchestrator.spec.steps import Atc, StepOptions, UserStep, split_function


def model_fields(model: Model) -> dict[str, Any]:
    details = {**model.details, "operators": sorted(model.operators), "outputs": len(model.outputs or [])}
    return {"model": model.path, "files": model.files, "details": details, "inputs": [], "options": model.loading}


def option_fields(options: StepOptions) -> dict[str, Any]:
    fields: dict[str, Any] = {"options": options.model_dump(mode="json", exclude={"timeout", "calibration"})}
    if isinstance(options, UserStep):
        fields["extra_files"] = script_files(split_function(options.function)[0], options.arguments)
    if isinstance(options, Atc):
        fields["extra_files"] = [Path(value) for value in options.flags.values() if os.path.isabs(value)]
    return fields


def input_fields(inputs: Sequence[Input], *, data: bool) -> list[dict[str, Any]]:
    """Without `data`, one build serves every seed and data file."""
    return [
        {"name": one.name, "dtype": one.dtype, "shape": one.shape, "data": one.raw_file() if data else None}
        for one in inputs
    ]

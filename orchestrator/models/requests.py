"""A model and its inputs, as the fields of a worker's request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from orchestrator.models.inputs import Input
from orchestrator.models.model import Model
from orchestrator.models.scripts import script_files
from orchestrator.spec.steps import StepOptions, UserStep, split_function


def model_fields(model: Model) -> dict[str, Any]:
    details = {**model.details, "operators": sorted(model.operators), "outputs": len(model.outputs or [])}
    return {"model": model.path, "files": model.files, "details": details, "inputs": [], "options": model.loading}


def option_fields(options: StepOptions) -> dict[str, Any]:
    fields: dict[str, Any] = {"options": options.model_dump(mode="json", exclude={"timeout", "calibration"})}
    if isinstance(options, UserStep):
        fields["extra_files"] = script_files(split_function(options.function)[0])
    return fields


def input_fields(inputs: Sequence[Input], *, data: bool) -> list[dict[str, Any]]:
    """Without `data`, one build serves every seed and data file."""
    return [
        {"name": one.name, "dtype": one.dtype, "shape": one.shape, "data": one.raw_file() if data else None}
        for one in inputs
    ]

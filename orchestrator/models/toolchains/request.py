"""A model and its inputs, as the fields of a worker's request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model
from orchestrator.spec.steps import StepOptions


def model_fields(model: Model) -> dict[str, Any]:
    details = {**model.details, "operators": sorted(model.operators), "outputs": len(model.outputs or [])}
    return {"model": model.path, "files": model.files, "details": details, "inputs": [], "options": model.loading}


def option_fields(options: StepOptions) -> dict[str, Any]:
    return {"options": options.for_worker(), "extra_files": options.extra_files()}


def input_fields(inputs: Sequence[Input], *, data: bool) -> list[dict[str, Any]]:
    """Without `data`, one build serves every seed and data file."""
    return [
        {"name": one.name, "dtype": one.dtype, "shape": one.shape, "data": one.raw_file() if data else None}
        for one in inputs
    ]

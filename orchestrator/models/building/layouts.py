"""Following a step that changes the order of a model's axes, so that like is still compared with like."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from orchestrator.lazy import Array, np
from orchestrator.models.building.matching import ModelWithInputs
from orchestrator.models.model import Model


def with_new_layouts(built: ModelWithInputs, report: Mapping[str, Any]) -> ModelWithInputs:
    """`built` still has its inputs in the source's layout, and `report` is the worker's."""
    moved = report.get("input_axes", {})
    inputs = built.inputs
    if isinstance(inputs, list):
        inputs = [one.transposed(moved[one.name]) if one.name in moved else one for one in inputs]
    return ModelWithInputs(replace(built.model, output_axes=report.get("output_axes", {})), inputs)


def layout_notes(report: Mapping[str, Any]) -> list[str]:
    """Whoever ships the built model must feed it and read it this way."""
    moved = {**report.get("input_axes", {}), **report.get("output_axes", {})}
    return [f"the axes of {name} are now {tuple(axes)}" for name, axes in moved.items()]


def in_source_layout(model: Model, index: int, output: Array) -> Array:
    """One of a built model's outputs, as its source would give it."""
    names = [info.name for info in model.outputs or []]
    axes = model.output_axes.get(names[index]) if index < len(names) else None
    return output.transpose(np.argsort(axes)) if axes and len(axes) == output.ndim else output

"""Fitting another model to a job's inputs and outputs, so that it can be the job's reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.errors import InputError
from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model, TensorInfo

_FIX = "Name a model with the same inputs and outputs, or give its outputs as 'golden' files."


def inputs_for(reference: Model, inputs: Sequence[Input]) -> list[Input]:
    """The job's inputs under the names, and in the order and kind of float, that the reference takes."""
    if reference.inputs is None:
        return list(inputs)
    name = reference.path.name
    if len(reference.inputs) != len(inputs):
        raise InputError(f"the reference {name} has {len(reference.inputs)} inputs, and the model {len(inputs)}", _FIX)
    fitted = []
    order = _order([info.name for info in reference.inputs], [one.name for one in inputs])
    for info, one in zip(reference.inputs, (inputs[index] for index in order), strict=True):
        dtype = info.dtype or one.dtype
        # An integer's scale is unknown, so the same numbers would not be the same input.
        if dtype != one.dtype and not ("float" in dtype and "float" in one.dtype):
            raise InputError(f"the reference {name} takes '{info.name}' as {dtype}, and the model {one.dtype}", _FIX)
        if info.shape is not None and _differ(info.shape, one.shape):
            shapes = f"{list(info.shape)}, and the model {list(one.shape)}"
            raise InputError(f"the reference {name} takes '{info.name}' as {shapes}", _FIX)
        fitted.append(replace(one, name=info.name or None, dtype=dtype))
    return fitted


def output_order(reference: Model, model: Model) -> list[int] | None:
    """The position in the reference of each of the model's outputs, if both declare them."""
    if not reference.outputs or not model.outputs:
        return None
    name = reference.path.name
    if len(reference.outputs) != len(model.outputs):
        counts = f"{len(reference.outputs)} outputs, and the model {len(model.outputs)}"
        raise InputError(f"the reference {name} has {counts}", _FIX)
    order = _order([info.name for info in model.outputs], [info.name for info in reference.outputs])
    for mine, theirs in zip(model.outputs, (reference.outputs[index] for index in order), strict=True):
        sizes, their_sizes = _fixed_sizes(mine), _fixed_sizes(theirs)
        if sizes and their_sizes and sizes != their_sizes:
            shapes = f"{list(theirs.shape or ())}, and the model {list(mine.shape or ())}"
            raise InputError(f"the reference {name} gives '{theirs.name}' as {shapes}", _FIX)
    return order


def _order(wanted: Sequence[str | None], offered: Sequence[str | None]) -> list[int]:
    """Converters keep the names or the order, and not always both."""
    if set(wanted) == set(offered) and len(set(wanted)) == len(wanted):
        return [offered.index(name) for name in wanted]
    return list(range(len(wanted)))


def _differ(declared: Sequence[int | str | None], shape: Sequence[int]) -> bool:
    sizes = zip(declared, shape, strict=False)
    return len(declared) != len(shape) or any(isinstance(want, int) and want != got for want, got in sizes)


def _fixed_sizes(info: TensorInfo) -> list[int | str | None]:
    """It is empty if any size is dynamic. Runtimes differ on axes of length 1, so those are left out."""
    sizes = [size for size in info.shape or () if size != 1]
    return sizes if all(isinstance(size, int) for size in sizes) else []

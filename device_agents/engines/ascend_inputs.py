"""Fits a job's inputs to an `.om` model, or makes up inputs for it."""

from __future__ import annotations

import random
import struct
from typing import Any, NamedTuple

from device_agents.engines import EngineError
from device_agents.engines.ascend_gears import Gear
from device_agents.engines.ascend_model import Model
from device_agents.engines.ascend_tensors import Tensor

_RANGES = {"int8": (-128, 127), "uint8": (0, 255)}  # Wider integers are usually indices, so they get 0 and 1.
# More would be slow to draw without numpy, so these repeat. A prime never lines up with a row.
_RANDOM_ELEMENTS = 65537
_GEARS_SHOWN = 8


class Fitted(NamedTuple):
    tensors: list[Tensor]  # These are the model's inputs, with the shapes and sizes that they run with.
    data: list[bytes]
    gear: Gear | None


def fit_inputs(model: Model, job: dict[str, Any]) -> Fitted:
    given = _in_order(job["inputs"], model.inputs)
    if given and len(given) != len(model.inputs):
        raise _mismatch(model, given)
    data: list[bytes | None] = [None] * len(model.inputs)
    for index, (tensor, one) in enumerate(zip(model.inputs, given)):
        # What a source model takes is what AIPP gives, so it cannot stand for the image that AIPP takes.
        if job["came_compiled"] or not tensor.has_aipp:
            with open(one["file"], "rb") as file:
                data[index] = file.read()
    draw = random.Random(job["seed"])
    for tensors, gear in _choices(model, given):
        pairs = zip(tensors, given, data)
        if all(content is None or _fits(tensor, one, content) for tensor, one, content in pairs):
            made = [_random_data(one, draw) if content is None else content for one, content in zip(tensors, data)]
            return Fitted(tensors, made, gear)
    raise _mismatch(model, given)


def _in_order(given: list[dict[str, Any]], tensors: list[Tensor]) -> list[dict[str, Any]]:
    by_name = {one["name"]: one for one in given}
    if len(given) == len(tensors) and all(tensor.name in by_name for tensor in tensors):
        return [by_name[tensor.name] for tensor in tensors]
    return given


def _choices(model: Model, given: list[dict[str, Any]]) -> list[tuple[list[Tensor], Gear | None]]:
    """The shapes that the model may run with, smallest first."""
    if model.gears:
        geared = [(list(map(_shaped, model.inputs, gear.shapes)), gear) for gear in model.gears]
        if given:  # Gears may differ only in where their dimensions of 1 are, which `_fits` overlooks.
            geared = [one for one in geared if one[1].shapes == [each["shape"] for each in given]] or geared
        return sorted(geared, key=lambda choice: sum(tensor.size for tensor in choice[0]))
    shapes = [one["shape"] for one in given] or list(map(_with_batch_of_one, model.inputs))
    if not all(tensor.allows(shape) for tensor, shape in zip(model.inputs, shapes) if tensor.is_dynamic):
        return []
    return [(list(map(_shaped, model.inputs, shapes)), None)]


def _shaped(tensor: Tensor, shape: list[int]) -> Tensor:
    """The shape of a dynamic input selects how the model runs, so even a packed image must then have the right one."""
    return tensor._replace(shape=shape, size=tensor.size_at(shape), is_packed=False) if tensor.is_dynamic else tensor


def _with_batch_of_one(tensor: Tensor) -> list[int]:
    if tensor.shape == [-2] or any(length < 0 for length in tensor.shape[1:]):
        problem = f"input '{tensor.name}' has the dynamic shape {tensor.shape}"
        raise EngineError("bad-model", problem, "Give each input's shape and dtype under 'inputs'.")
    return [1 if length < 0 else length for length in tensor.shape]


def _fits(tensor: Tensor, given: dict[str, Any], data: bytes) -> bool:
    same_shape = [n for n in tensor.shape if n != 1] == [n for n in given["shape"] if n != 1]
    shape_matters = tensor.size == tensor.data_size and not tensor.is_packed
    return given["dtype"] == tensor.dtype and len(data) == tensor.size and (same_shape or not shape_matters)


def _mismatch(model: Model, given: list[dict[str, Any]]) -> EngineError:
    takes = ", ".join(f"{tensor} for AIPP" if tensor.has_aipp else str(tensor) for tensor in model.inputs)
    gives = ", ".join(f"{one['dtype']} {one['shape']}" for one in given)
    fix = "Correct the job's 'inputs'. For a ready .om file, leave them out to get random data."
    if model.gears:
        shown = [" with ".join(map(str, gear.shapes)) for gear in model.gears[:_GEARS_SHOWN]]
        more = [f"{len(model.gears) - _GEARS_SHOWN} more"] if len(model.gears) > _GEARS_SHOWN else []
        fix = f"Give the job's 'inputs' shapes that the model was built for: {'; '.join(shown + more)}."
    return EngineError("bad-model", f"the model takes {takes}, and the job gives {gives}", fix)


def _random_data(tensor: Tensor, draw: random.Random) -> bytes:
    count = min(tensor.size, _RANDOM_ELEMENTS)
    values: list[float]
    if tensor.dtype == "bfloat16":  # A bfloat16 is the upper half of a float32.
        values = [struct.unpack("<HH", struct.pack("<f", draw.random()))[1] for _ in range(count)]
    elif tensor.dtype.startswith("float"):
        values = [draw.random() for _ in range(count)]
    else:
        values = [draw.randint(*_RANGES.get(tensor.dtype, (0, 1))) for _ in range(count)]
    block = struct.pack(f"<{count}{tensor.element}", *values)
    return (block * (tensor.size // len(block) + 1))[: tensor.size]

"""A model's gears: the sets of shapes that atc's `--dynamic_batch_size`, `_image_size` or `_dims` listed."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_size_t, c_uint64
from typing import Any, NamedTuple

from device_agents.engines import EngineError
from device_agents.engines.ascend_library import Library
from device_agents.engines.ascend_tensors import Dims, Tensor

_ALL_INPUTS = c_size_t(-1)


class _Batches(ctypes.Structure):
    _fields_ = (("count", c_size_t), ("sizes", c_uint64 * 128))


class _ImageSizes(ctypes.Structure):
    _fields_ = (("count", c_size_t), ("sizes", c_uint64 * 2 * 128))


class Gear(NamedTuple):
    shapes: list[list[int]]  # There is one for each input, in the model's order.
    function: str  # This selects the gear, when it is given the arguments.
    arguments: tuple[Any, ...]


def read_gears(acl: Library, description: int, inputs: list[Tensor]) -> list[Gear]:
    gears = (
        _batch_gears(acl, description, inputs)
        or _image_gears(acl, description, inputs)
        or _dims_gears(acl, description, inputs)
    )
    if not gears:
        problem = f"cannot tell which shapes the model was built for: it takes {', '.join(map(str, inputs))}"
        raise EngineError("bad-model", problem, "Give the ONNX model instead, or build it with fixed shapes.")
    return gears


def _batch_gears(acl: Library, description: int, inputs: list[Tensor]) -> list[Gear]:
    batches = _Batches()
    acl.call("aclmdlGetDynamicBatch", description, byref(batches))
    return [
        Gear([_filled(one, [batch]) for one in inputs], "aclmdlSetDynamicBatchSize", (batch,))
        for batch in batches.sizes[: batches.count]
    ]


def _image_gears(acl: Library, description: int, inputs: list[Tensor]) -> list[Gear]:
    images = _ImageSizes()
    acl.call("aclmdlGetDynamicHW", description, _ALL_INPUTS, byref(images))
    sizes = [list(size) for size in images.sizes[: images.count]]

    def shape_of(tensor: Tensor, height: int, width: int) -> list[int]:
        if tensor.is_packed:  # YUV has up to two rows of bytes for a row of pixels. The buffer's size tells how many.
            largest = max(tensor.size_at(_filled(tensor, size)) for size in sizes)
            height = height * (2 * tensor.size // largest) // 2
        return _filled(tensor, [height, width])

    return [Gear([shape_of(one, *size) for one in inputs], "aclmdlSetDynamicHWSize", tuple(size)) for size in sizes]


def _dims_gears(acl: Library, description: int, inputs: list[Tensor]) -> list[Gear]:
    count = c_size_t()
    acl.call("aclmdlGetInputDynamicGearCount", description, _ALL_INPUTS, byref(count))
    if not count.value:
        return []
    rows = (Dims * count.value)()
    acl.call("aclmdlGetInputDynamicDims", description, _ALL_INPUTS, rows, count)
    shapes = _split([row.shape for row in rows], inputs)
    if shapes is None:
        return []
    return [
        Gear([shapes[one.position][number] for one in inputs], "aclmdlSetInputDynamicDims", (byref(row),))
        for number, row in enumerate(rows)
    ]


def _split(rows: list[list[int]], inputs: list[Tensor]) -> dict[int, list[list[int]]] | None:
    """Each input's shape in each gear, by the input's position.

    A row joins the shapes in the order that atc was given them, which AscendCL does not tell. So each stretch goes to
    the first input that it fits.
    """
    if not inputs:
        return None if any(rows) else {}
    for tensor in inputs:
        rank = len(tensor.shape)
        shapes = [row[:rank] for row in rows]
        if all(tensor.allows(shape) and tensor.size_at(shape) <= tensor.size for shape in shapes):
            rest = _split([row[rank:] for row in rows], [one for one in inputs if one is not tensor])
            if rest is not None:
                return {tensor.position: shapes, **rest}
    return None


def _filled(tensor: Tensor, lengths: list[int]) -> list[int]:
    """The tensor's shape, with the lengths in its dynamic dimensions."""
    remaining = iter(lengths)
    return [next(remaining, lengths[-1]) if length < 0 else length for length in tensor.shape]

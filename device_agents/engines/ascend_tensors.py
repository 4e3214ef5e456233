"""The inputs and outputs of an `.om` model, and the bytes that go into them."""

from __future__ import annotations

import ctypes
import operator
import random
import struct
from functools import reduce
from typing import Any, NamedTuple

from device_agents.engines import EngineError
from device_agents.engines.ascend_library import Library

# aclDataType: orch's name, and the `struct` format of an element.
_TYPES = {
    0: ("float32", "f"), 1: ("float16", "e"), 2: ("int8", "b"), 3: ("int32", "i"), 4: ("uint8", "B"),
    6: ("int16", "h"), 7: ("uint16", "H"), 8: ("uint32", "I"), 9: ("int64", "q"), 10: ("uint64", "Q"),
    11: ("float64", "d"), 12: ("bool", "?"), 27: ("bfloat16", "H"),
}  # fmt: skip
_RANGES = {"int8": (-128, 127), "uint8": (0, 255)}  # Wider integers are usually indices, so they get 0 and 1.
# More would be slow to draw without numpy, so these repeat. A prime never lines up with a row.
_RANDOM_ELEMENTS = 65537


class _Dims(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char * 128), ("count", ctypes.c_size_t), ("dims", ctypes.c_int64 * 128))


class Tensor(NamedTuple):
    name: str
    dtype: str
    element: str  # This is an element's format for `struct`.
    shape: list[int]
    size: int  # Padding or built-in preprocessing can make the buffer's size differ from `data_size`.

    @property
    def data_size(self) -> int:
        return reduce(operator.mul, self.shape, struct.calcsize(self.element))


def describe(acl: Library, description: int, side: str) -> list[Tensor]:
    """`side` is `Input` or `Output`, as in the functions' names."""
    tensors = []
    for index in range(acl.query(f"aclmdlGetNum{side}s", description)):
        dims = _Dims()
        acl.call(f"aclmdlGet{side}Dims", description, index, ctypes.byref(dims))
        name = dims.name.decode(errors="replace")
        shape = dims.dims[: dims.count]
        size = acl.query(f"aclmdlGet{side}SizeByIndex", description, index)
        kind = acl.query(f"aclmdlGet{side}DataType", description, index)
        if kind not in _TYPES:
            problem = f"{side.lower()} '{name}' has aclDataType {kind}, which orch cannot handle"
            raise EngineError("bad-model", problem, "Build the model with plain numbers at its ends.")
        if size == 0 or any(length < 0 for length in shape):
            problem = f"{side.lower()} '{name}' has the dynamic shape {shape}"
            raise EngineError("bad-model", problem, "Give the ONNX model instead, or build it with fixed shapes.")
        tensors.append(Tensor(name, *_TYPES[kind], shape, size))
    return tensors


def input_data(tensors: list[Tensor], given: list[dict[str, Any]], seed: int) -> list[bytes]:
    """The job's inputs in the model's order, or seeded data if the job has none."""
    if not given:
        draw = random.Random(seed)
        return [_random_data(tensor, draw) for tensor in tensors]
    by_name = {one["name"]: one for one in given}
    if len(given) == len(tensors) and all(tensor.name in by_name for tensor in tensors):
        given = [by_name[tensor.name] for tensor in tensors]
    data = []
    for one in given:
        with open(one["file"], "rb") as file:
            data.append(file.read())
    if len(given) != len(tensors) or not all(map(_fits, tensors, given, data)):
        takes = ", ".join(f"{tensor.name} as {tensor.dtype} {tensor.shape}" for tensor in tensors)
        gives = ", ".join(f"{one['dtype']} {one['shape']}" for one in given)
        fix = "Correct the job's 'inputs'. For a ready .om file, leave them out to get random data."
        raise EngineError("bad-model", f"the model takes {takes}, and the job gives {gives}", fix)
    return data


def _fits(tensor: Tensor, given: dict[str, Any], data: bytes) -> bool:
    same_shape = [n for n in tensor.shape if n != 1] == [n for n in given["shape"] if n != 1]
    shape_matters = tensor.size == tensor.data_size
    return given["dtype"] == tensor.dtype and len(data) == tensor.size and (same_shape or not shape_matters)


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

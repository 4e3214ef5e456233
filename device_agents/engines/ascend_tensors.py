"""The inputs and outputs of an `.om` model, as AscendCL describes them."""

from __future__ import annotations

import ctypes
import operator
import struct
from functools import reduce
from typing import NamedTuple

from device_agents.engines import EngineError
from device_agents.engines.ascend_library import Library

# aclDataType: orch's name, and the `struct` format of an element.
_TYPES = {
    0: ("float32", "f"), 1: ("float16", "e"), 2: ("int8", "b"), 3: ("int32", "i"), 4: ("uint8", "B"),
    6: ("int16", "h"), 7: ("uint16", "H"), 8: ("uint32", "I"), 9: ("int64", "q"), 10: ("uint64", "Q"),
    11: ("float64", "d"), 12: ("bool", "?"), 27: ("bfloat16", "H"),
}  # fmt: skip


class Dims(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char * 128), ("count", ctypes.c_size_t), ("dims", ctypes.c_int64 * 128))

    @property
    def shape(self) -> list[int]:
        return list(self.dims[: self.count])


class Tensor(NamedTuple):
    position: int
    name: str
    kind: int  # This is its aclDataType.
    shape: list[int]  # A dynamic dimension is negative.
    size: int  # The buffer has this many bytes: enough for the largest shape, or 0 if there is no largest.
    has_aipp: bool = False  # The chip preprocesses it, so it is an image.
    is_packed: bool = False  # Its shape is that of its bytes, as in YUV, rather than of its pixels.

    @property
    def dtype(self) -> str:
        return _TYPES[self.kind][0]

    @property
    def element(self) -> str:
        """An element's format for `struct`."""
        return _TYPES[self.kind][1]

    @property
    def is_dynamic(self) -> bool:
        return any(length < 0 for length in self.shape)

    @property
    def data_size(self) -> int:
        return self.size_at(self.shape)

    def size_at(self, shape: list[int]) -> int:
        return reduce(operator.mul, shape, struct.calcsize(self.element))

    def allows(self, shape: list[int]) -> bool:
        if self.shape == [-2]:  # Not even its rank is fixed.
            return True
        return len(shape) == len(self.shape) and all(mine < 0 or mine == n for mine, n in zip(self.shape, shape))

    def __str__(self) -> str:
        return f"{self.name} as {self.dtype} {self.shape}"


def read_dims(acl: Library, function: str, description: int, position: int) -> Dims:
    dims = Dims()
    acl.call(function, description, position, ctypes.byref(dims))
    return dims


def describe(acl: Library, description: int, side: str) -> list[Tensor]:
    """`side` is `Input` or `Output`, as in the functions' names."""
    tensors = []
    for position in range(acl.query(f"aclmdlGetNum{side}s", description)):
        dims = read_dims(acl, f"aclmdlGet{side}Dims", description, position)
        name = dims.name.decode(errors="replace")
        size = acl.query(f"aclmdlGet{side}SizeByIndex", description, position)
        kind = acl.query(f"aclmdlGet{side}DataType", description, position)
        if kind not in _TYPES:
            problem = f"{side.lower()} '{name}' has aclDataType {kind}, which orch cannot handle"
            raise EngineError("bad-model", problem, "Build the model with plain numbers at its ends.")
        tensors.append(Tensor(position, name, kind, dims.shape, size))
    return tensors

"""A job's inputs: matched to the model and checked on the host, so that every device gets the same bytes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from orchestrator.errors import InputError, suggest
from orchestrator.host.cache import cached, key_of
from orchestrator.host.hashes import sha256_of
from orchestrator.lazy import Array, np
from orchestrator.models.data import tensors
from orchestrator.models.model import TensorInfo
from orchestrator.spec.fields import DTYPES
from orchestrator.spec.playbook import InputSpec

MAX_ELEMENTS = 1 << 30


@dataclass(frozen=True)
class Input:
    name: str | None
    dtype: str
    shape: tuple[int, ...]
    data: Path | None = None
    range: tuple[float, float] | None = None
    # It is the job's seed and the input's position, so that inputs differ from each other.
    seed: tuple[int, int] = (0, 0)
    axes: tuple[int, ...] = ()  # The values are read or drawn in the source model's layout, and transposed by these.

    @property
    def key(self) -> str:
        key = key_of(self.dtype, self.shape, sha256_of(self.data) if self.data else (self.range, self.seed))
        return key_of(key, self.axes) if self.axes else key

    def transposed(self, axes: Sequence[int]) -> Input:
        """The same values, for a model that a step has given another layout."""
        so_far = self.axes or range(len(axes))
        return replace(self, shape=tuple(self.shape[axis] for axis in axes), axes=tuple(so_far[axis] for axis in axes))

    def array(self) -> Array:
        if self.axes:
            shape = tuple(self.shape[self.axes.index(axis)] for axis in range(len(self.axes)))
            return np.ascontiguousarray(replace(self, shape=shape, axes=()).array().transpose(self.axes))
        if self.data is None:
            return self._random()
        values = (
            tensors.read_npy(self.data) if tensors.is_npy(self.data) else tensors.read_values(self.data, self.dtype)
        )
        if values.size != math.prod(self.shape):
            problem = f"{self.data} has {values.size:,} values, and {list(self.shape)} needs {math.prod(self.shape):,}"
            raise InputError(problem, "Give one value for each element, or correct the shape.")
        return np.asarray(tensors.cast(values, self.dtype)).reshape(self.shape)

    def raw_file(self) -> Path:
        """The elements in row-major order, with no header."""
        return cached("inputs", self.key, lambda folder: self.array().tofile(folder / "raw")) / "raw"

    def _random(self) -> Array:
        random = np.random.RandomState(list(self.seed))
        limits = tensors.integer_range(self.dtype)
        if limits is None and self.dtype != "string":
            low, high = self.range or (0, 1)
            return np.asarray(random.uniform(low, high, self.shape)).astype(tensors.numpy_dtype(self.dtype))
        # Wide integers are usually indices or masks, and every table has rows 0 and 1.
        low, high = self.range or (limits if limits and limits[1] < 256 else (0, 1))
        values = np.asarray(random.randint(int(low), int(high) + 1, self.shape, dtype="int64"))
        return values.astype("U20") if self.dtype == "string" else tensors.cast(values, self.dtype)


def resolve_inputs(specs: Sequence[InputSpec], declared: Sequence[TensorInfo] | None, seed: int) -> list[Input]:
    """One input for each that the model declares, in the model's order. Nameless inputs only lend their shapes."""
    if declared is None or (specs and not any(info.name for info in declared)):
        if not specs:
            raise InputError("this model does not declare its inputs", "Give each a shape under 'inputs', or --shape.")
        pairs = list(zip_longest(specs, map(_fixed_shape, declared or [])))
        matched = [spec or InputSpec() for spec, _ in pairs]
        declared = [TensorInfo((spec and spec.name) or "", default_shape=shape) for spec, shape in pairs]
    else:
        matched = _match(specs, [info.name for info in declared])
    inputs = []
    for position, (spec, info) in enumerate(zip(matched, declared, strict=True)):
        try:
            inputs.append(_resolve(spec, info, (seed, position)))
        except InputError as error:
            raise error.at(f"input '{info.name or position}'") from error
    return inputs


def _fixed_shape(info: TensorInfo) -> tuple[int, ...] | None:
    """With a batch of 1, if the model leaves no more than that open."""
    if info.shape is None or not all(isinstance(size, int) for size in info.shape[1:]):
        return None
    return tuple(size if isinstance(size, int) else 1 for size in info.shape)


def _match(specs: Sequence[InputSpec], names: list[str]) -> list[InputSpec]:
    if len(specs) > len(names):
        raise InputError(
            f"{len(specs)} inputs are given, and the model has {len(names)}", f"It has: {', '.join(names)}."
        )
    by_name: dict[str, InputSpec] = {}
    for position, spec in enumerate(specs):
        name = spec.name or names[position]
        if name not in names:
            raise InputError(f"the model has no input '{name}'", suggest(name, names))
        if name in by_name:
            raise InputError(f"input '{name}' is given twice", "Give each entry its 'name'.")
        by_name[name] = spec
    return [by_name.get(name, InputSpec()) for name in names]


def _resolve(spec: InputSpec, info: TensorInfo, seed: tuple[int, int]) -> Input:
    if spec.data and not spec.data.is_file():
        raise InputError(f"{spec.data} is not a file", "Name a .npy or text file.")
    stored = tensors.read_npy(spec.data) if spec.data and tensors.is_npy(spec.data) else None
    dtype = info.dtype or spec.dtype or (tensors.dtype_name(stored) if stored is not None else "float32")
    if dtype not in DTYPES:
        raise InputError(f"orch cannot feed a {dtype}", "Export the model with plain tensors as its inputs.")
    if spec.dtype not in (None, dtype):
        raise InputError(f"the model takes {dtype}, not {spec.dtype}", "Remove 'dtype'; the data is converted.")
    shape = _shape(spec, info, None if stored is None else stored.shape)
    if math.prod(shape) > MAX_ELEMENTS:
        raise InputError(f"{list(shape)} has more than {MAX_ELEMENTS:,} elements", "Check the shape.")
    if spec.range and not -(2**63) <= spec.range[0] <= spec.range[1] < 2**63:
        raise InputError(f"{list(spec.range)} is not a range", "Write [lowest, highest].")
    resolved = Input(info.name or None, dtype, shape, spec.data, spec.range, seed)
    if spec.data or spec.range:
        resolved.raw_file()  # Bad data is found now, before any device is touched.
    return resolved


def _shape(spec: InputSpec, info: TensorInfo, stored: tuple[int, ...] | None) -> tuple[int, ...]:
    declared = None if info.shape is None else ["?" if size is None else size for size in info.shape]
    if spec.shape is not None:
        shape = spec.shape
    elif stored is not None and (declared is None or len(stored) == len(declared)):
        shape = stored
    elif info.default_shape:
        shape = info.default_shape
    elif (fixed := _fixed_shape(info)) is not None:
        shape = fixed
    else:  # A guess would time a model that nobody runs.
        problem = "the model does not give its shape" if declared is None else f"its shape {declared} is dynamic"
        raise InputError(problem, "Give the shape under 'inputs', or with --shape.")
    if declared is not None:
        differs = any(isinstance(want, int) and want != got for want, got in zip(declared, shape, strict=False))
        if differs or len(declared) != len(shape):
            raise InputError(f"the model takes {declared}, not {list(shape)}", "Correct the shape, or leave it out.")
    if stored is not None and len(stored) > 1 and [n for n in stored if n != 1] != [n for n in shape if n != 1]:
        raise InputError(f"{spec.data} has shape {list(stored)}, not {list(shape)}", "Transpose or resize the data.")
    return shape

"""A job's inputs: matched to the model and checked on the host, so that every device gets the same bytes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.host.cache import cached, key_of
from orchestrator.host.hashes import sha256_of
from orchestrator.lazy import Array, np
from orchestrator.models.data import files, images, tensors
from orchestrator.models.data.dimensions import OpenShape, Shape, Sizes, shown, with_zeros_open
from orchestrator.models.data.entries import Member, entries_for, spelled_out
from orchestrator.models.model import TensorInfo
from orchestrator.spec.fields import DTYPES
from orchestrator.spec.inputs import InputSpec
from orchestrator.spec.steps import ImageOptions


@dataclass(frozen=True)
class Input:
    name: str | None
    dtype: str
    shape: tuple[int, ...]
    data: Path | None = None  # It is a `.npy` file or text. Any other form is saved as the first in the cache.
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
        values = files.read_array(self.data)
        if values is None:
            values = tensors.read_values(self.data, self.dtype)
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


def resolve_inputs(
    specs: Sequence[InputSpec], declared: Sequence[TensorInfo] | None, seed: int, dims: Mapping[str, int] = {}
) -> list[Input]:
    """One input for each that the model declares, in the model's order. Nameless inputs only lend their shapes."""
    entries = []
    for position, (spec, info) in enumerate(_pairs(specs, declared and with_zeros_open(declared))):
        with _about(info, position):
            entries.append(_Entry(spec, info, Sizes(dims, [])))
    sizes = Sizes(dims, [(entry.info, entry.shape) for entry in entries if entry.shape is not None])
    shapes = [sizes.fill(entry.info) if entry.shape is None else entry.shape for entry in entries]
    if unknown := [entry.info for entry, shape in zip(entries, shapes, strict=True) if _fixed(shape) is None]:
        raise sizes.refusal(unknown)
    inputs = []
    for position, (entry, shape) in enumerate(zip(entries, map(_fixed, shapes), strict=True)):
        with _about(entry.info, position):
            inputs.append(entry.resolve(shape or (), (seed, position)))
    tensor_shapes = [one.shape for one in inputs if one.shape]
    if tensor_shapes and all(0 in shape for shape in tensor_shapes):
        problem = f"a shape of {list(tensor_shapes[0])} is empty, so there would be nothing to time"
        raise InputError(problem, "Give it sizes of 1 or more.")
    return inputs


def own_array(spec: InputSpec, name: str | None) -> Array | None:
    """What an entry gives with a shape and type of its own, which a single value, text and images do not have."""
    if isinstance(spec.value, list):
        return _as_array(spec.value)
    return files.read_array(spec.data, spec.member if isinstance(spec, Member) else name) if spec.data else None


def _pairs(specs: Sequence[InputSpec], declared: Sequence[TensorInfo] | None) -> list[tuple[InputSpec, TensorInfo]]:
    if declared is not None and (not specs or any(info.name for info in declared)):
        return list(zip(entries_for(specs, [info.name for info in declared]), declared, strict=True))
    if not specs:
        raise InputError("this model does not declare its inputs", "Give each a shape under 'inputs', or --shape.")
    if glob := next((spec.name for spec in specs if spec.is_glob), None):
        raise InputError(f"this model does not name its inputs, so '{glob}' matches none", "Give each an entry.")
    lent = [_fixed(Sizes({}, []).fill(info)) for info in declared or []]
    pairs = [(spec or InputSpec(), shape) for spec, shape in zip_longest(spelled_out(specs, None), lent)]
    return [(spec, TensorInfo(spec.name or "", default_shape=shape)) for spec, shape in pairs]


@contextmanager
def _about(info: TensorInfo, position: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.at(f"input '{info.name or position}'") from error


def _fixed(shape: OpenShape | None) -> Shape | None:
    sizes = tuple(size for size in shape or () if isinstance(size, int))
    return sizes if sizes == shape else None


def _as_array(value: Any) -> Array:
    try:
        return np.array(value)
    except ValueError as error:
        raise InputError("the rows of 'value' differ in length", "Give each the same number of values.") from error


class _Entry:
    """One input with what the user said of it. Its `shape` is None if that is left to the model and to `dims`."""

    def __init__(self, spec: InputSpec, info: TensorInfo, dims: Sizes) -> None:
        self._spec = spec
        self.info = info
        self._is_image = spec.data is not None and files.kind_of(spec.data) == "image"
        self._refuse_idle_keys()
        self._stored = own_array(spec, info.name)
        self._dtype = self._own_dtype()
        self.shape = self._own_shape(dims)
        if self.shape is not None:
            self._require_declared(self.shape)
            dims.require_agreement(info, self.shape)

    def resolve(self, shape: Shape, seed: tuple[int, int]) -> Input:
        spec = self._spec
        if math.prod(shape) > tensors.MAX_ELEMENTS:
            raise InputError(f"{list(shape)} has more than {tensors.MAX_ELEMENTS:,} elements", "Check the shape.")
        if spec.range and not -(2**63) <= spec.range[0] <= spec.range[1] < 2**63:
            raise InputError(f"{list(spec.range)} is not a range", "Write [lowest, highest].")
        resolved = Input(self.info.name or None, self._dtype, shape, self._data(shape), spec.range, seed)
        if resolved.data or spec.range:
            resolved.raw_file()  # Bad data is found now, before any device is touched.
        return resolved

    def _refuse_idle_keys(self) -> None:
        spec = self._spec
        if spec.value is not None and (spec.data or spec.range):
            raise InputError(f"it has both 'value' and '{'data' if spec.data else 'range'}'", "Keep one of them.")
        # With no data, the keys may be meant for the images that the job is scored on.
        if (spec.data or spec.value is not None) and not self._is_image and (keys := _image_keys(spec)):
            raise InputError(f"'{next(iter(keys))}' is only for an image", "Give one as 'data', or remove the key.")

    def _own_dtype(self) -> str:
        spec = self._spec
        stored = tensors.dtype_name(self._stored) if spec.data and self._stored is not None else "float32"
        dtype = self.info.dtype or spec.dtype or stored
        if dtype not in DTYPES:
            raise InputError(f"orch cannot feed a {dtype}", "Export the model with plain tensors as its inputs.")
        if spec.dtype not in (None, dtype):
            raise InputError(f"the model takes {dtype}, not {spec.dtype}", "Remove 'dtype'; the data is converted.")
        return dtype

    def _own_shape(self, dims: Sizes) -> Shape | None:
        spec, info = self._spec, self.info
        if spec.shape is not None:
            return spec.shape
        shape = dims.fill(info)
        if spec.data and self._is_image and shape is not None:
            return images.shape_for(spec.data, shape, spec) if _fixed(shape) is None else None
        if self._stored is None:
            return None
        if info.shape is None or self._stored.ndim == len(info.shape):
            return self._stored.shape
        # A sample that was saved without its batch still tells the sizes that the model leaves open.
        return (1, *self._stored.shape) if _fixed(shape) is None and self._stored.ndim == len(info.shape) - 1 else None

    def _require_declared(self, shape: Shape) -> None:
        declared = self.info.shape
        if declared is None:
            return
        differs = any(isinstance(want, int) and want != got for want, got in zip(declared, shape, strict=False))
        if differs or len(declared) != len(shape):
            problem = f"the model takes {shown(declared)}, not {list(shape)}"
            raise InputError(problem, "Correct the shape, or leave it out.")

    def _data(self, shape: Shape) -> Path | None:
        spec, stored, dtype, path = self._spec, self._stored, self._dtype, self._spec.data
        if stored is not None:
            sizes, wanted = ([size for size in one if size != 1] for one in (stored.shape, shape))
            if (stored.ndim > 1 and sizes != wanted) or stored.size != math.prod(shape):
                problem = f"{path or 'its value'} has shape {list(stored.shape)}, not {list(shape)}"
                raise InputError(problem, "Transpose or resize the data.")
        if spec.value is not None:
            values = _typed(spec.value, dtype)
            return _saved(lambda: values if values.ndim else np.full(shape, values), spec.value, dtype, shape)
        if path and self._is_image:
            how = sha256_of(path), _image_keys(spec), dtype, shape
            return _saved(lambda: images.image_tensor([path], shape, dtype, spec), *how)
        if path and stored is not None and files.kind_of(path) != "npy":
            return _saved(lambda: stored, sha256_of(path), getattr(spec, "member", self.info.name))
        return path


def _image_keys(spec: InputSpec) -> dict[str, Any]:
    return spec.model_dump(include=set(ImageOptions.model_fields), exclude_defaults=True)


def _typed(value: Any, dtype: str) -> Array:
    values = _as_array(value)
    if dtype == "string":
        return values.astype(str)
    if values.dtype.kind in "UO":  # YAML leaves such numbers as 1e-5 and 0.50 as text.
        try:
            values = tensors.parse_values(" ".join(map(str, values.flat)), dtype).reshape(values.shape)
        except ValueError as error:
            raise InputError(f"the value {str(value)[:40]!r} is not a number", f"The model takes {dtype}.") from error
    return tensors.cast(values, dtype)


def _saved(make: Callable[[], Array], *identity: object) -> Path:
    def write(folder: Path) -> None:
        array = make()
        # The .npy format has no names for the narrow types that numpy lacks, and float32 holds each of them exactly.
        np.save(folder / "input.npy", array if array.dtype.isbuiltin != 2 else array.astype("float32"))

    return cached("inputs", key_of("given", *identity), write) / "input.npy"

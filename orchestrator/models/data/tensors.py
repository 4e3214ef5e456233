"""Tensors in files: `.npy`, text, and the raw bytes that engines exchange."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.lazy import Array, np
from orchestrator.results.types import Output
from orchestrator.spec.text import read_text

FORMS = "Data may be a .npy, .npz or .pb file, an image, or numbers as text."
MAX_ELEMENTS = 1 << 30
MAX_TEXT_BYTES = 512 << 20
BLOCK = 1 << 15  # Tensors are worked through this many elements at a time, so that no copy of one is made.


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "string":
        return np.dtype(str)
    if name.startswith(("bfloat", "float8", "int4", "uint4")):
        import ml_dtypes

        extra: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return extra
    return np.dtype(name)


def dtype_name(array: Array) -> str:
    return "string" if array.dtype.kind in "SU" else array.dtype.name


def integer_range(dtype: str) -> tuple[int, int] | None:
    """The least and greatest value of an integer or boolean type."""
    if dtype == "bool":
        return 0, 1
    if match := re.fullmatch(r"(u?)int(\d+)", dtype):
        span = 1 << int(match[2])
        return (0, span - 1) if match[1] else (-span // 2, span // 2 - 1)
    return None


def read_npy(path: Path) -> Array:
    try:
        array: Array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OSError, EOFError) as error:
        raise InputError(
            f"{path} is not a usable .npy file: {error}", "Save one plain array with numpy.save."
        ) from error
    return array


def read_values(path: Path, dtype: str) -> Array:
    """A flat array from text: one string a line, or numbers between spaces, commas, brackets or lines."""
    try:
        text = read_text(path, MAX_TEXT_BYTES)
        return np.array(text.splitlines()) if dtype == "string" else parse_values(text, dtype)
    except InputError as error:
        raise InputError(error.message, f"{error.fix} {FORMS}") from error
    except ValueError as error:
        raise InputError(f"{path} is not a list of numbers: {str(error)[:80]}", FORMS) from error


def parse_values(text: str, dtype: str) -> Array:
    """Raises `ValueError` for a word that is no number."""
    words = re.findall(r"[^\s,;\[\]\"]+", unicodedata.normalize("NFKC", text).replace("\u2212", "-"))
    if integer_range(dtype) and all(re.fullmatch(r"[+-]?\d{1,19}", word) for word in words):
        return np.array([int(word) for word in words])  # Floats would round a 64-bit integer.
    return np.array([{"true": "1", "false": "0"}.get(word.lower(), word) for word in words], dtype="float64")


def cast(array: Array, dtype: str) -> Array:
    """Convert to `dtype`, refusing to change a value by more than rounding."""
    if dtype_name(array) == dtype:
        return array.astype(numpy_dtype(dtype))
    if array.dtype.kind not in "biuf" or dtype == "string":
        raise InputError(f"{dtype_name(array)} data cannot be used as {dtype}", f"Save the data as {dtype}.")
    if array.size and (limits := integer_range(dtype)):
        whole = array.dtype.kind != "f" or np.array_equal(array, array.round())
        if not whole or array.min() < limits[0] or array.max() > limits[1]:
            raise InputError(f"the data does not fit {dtype}", f"Give whole numbers from {limits[0]} to {limits[1]}.")
    with np.errstate(over="ignore"):
        return array.astype(numpy_dtype(dtype))


def read_raw(path: Path, dtype: str, shape: list[int]) -> Array:
    if dtype == "string":  # Strings have no fixed size, so they travel as a JSON list.
        return np.array(json.loads(path.read_bytes()), dtype=str).reshape(shape)
    return np.fromfile(path, dtype=numpy_dtype(dtype)).reshape(shape)


def blocks(array: Array, dtype: str = "float64") -> Iterator[Array]:
    """The elements in row-major order, converted a few at a time."""
    flat = np.asarray(array).reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, BLOCK):
        yield flat[start : start + BLOCK].astype(dtype)


def summarise(name: str | None, array: Array) -> Output:
    """The item of a measurement's `outputs` that describes one of its `tensors`."""
    output = Output(name=name, dtype=dtype_name(array), shape=list(array.shape), count=array.size)
    if array.size and array.dtype.kind not in "cSU":
        with np.errstate(all="ignore"):
            mean = sum(float(block.sum()) for block in blocks(array)) / array.size
            variance = sum(float(np.square(block - mean).sum()) for block in blocks(array)) / array.size
        output.mean, output.std = finite(mean), finite(math.sqrt(variance))
    return output


def finite(value: float) -> float | None:
    """JSON has no NaN or infinity."""
    return value if math.isfinite(value) else None

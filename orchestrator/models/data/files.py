"""The files that hold an input's or an output's values, told apart and read as arrays."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from orchestrator import registry
from orchestrator.errors import InputError
from orchestrator.lazy import Array, np
from orchestrator.models.data import images, tensors

Kind = Literal["npy", "npz", "tensor", "image", "text"]

_SIGNATURES: dict[bytes, Kind] = {
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "npz",
    b"\xff\xd8\xff": "image",
    b"\x89PNG": "image",
}


def kind_of(path: Path) -> Kind:
    """The content decides where it has a signature, since numpy adds suffixes and people remove them."""
    if not path.is_file():
        raise InputError(f"{path} is not a file", tensors.FORMS)
    try:
        with path.open("rb") as file:
            head = file.read(8)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check its permissions.") from error
    by_suffix: dict[str, Kind] = {".npy": "npy", ".npz": "npz", **dict.fromkeys(images.SUFFIXES, "image")}
    by_suffix |= {suffix: "tensor" for one in registry.formats().values() for suffix in one.tensor_readers}
    signed = (kind for signature, kind in _SIGNATURES.items() if head.startswith(signature))
    return next(signed, by_suffix.get(path.suffix.lower(), "text"))


def read_array(path: Path, member: str | None = None) -> Array | None:
    """None for text and images, which have no shape or type of their own. `member` chooses among an .npz's arrays."""
    match kind_of(path):
        case "npy":
            return tensors.read_npy(path)
        case "npz":
            return _read_member(path, member)
        case "tensor":
            return read_named(path)[1]
    return None


def read_named(path: Path) -> tuple[str, Array]:
    """A tensor in a model format's own kind of file, with the name that it was saved under."""
    readers = {suffix: read for one in registry.formats().values() for suffix, read in one.tensor_readers.items()}
    return readers[path.suffix.lower()](path)


def read_golden(path: Path) -> Array:
    array = read_array(path)
    return tensors.read_values(path, "float64") if array is None else array


def members_of(path: Path) -> list[str]:
    with _archive(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    if not names:
        raise InputError(f"{path} is a zip file with no arrays in it", "Save them with numpy.savez.")
    return names


def _read_member(path: Path, member: str | None) -> Array:
    names = members_of(path)
    if member not in names and len(names) > 1:
        problem = f"{path} has no array '{member}'" if member else f"{path} holds {len(names)} arrays"
        raise InputError(problem, f"It has: {', '.join(names[:20])}. Save each under its input's name, or alone.")
    with _archive(path) as archive, archive.open(f"{member if member in names else names[0]}.npy") as file:
        header = np.lib.format
        read_header = (
            header.read_array_header_1_0 if header.read_magic(file) == (1, 0) else header.read_array_header_2_0
        )
        if math.prod(read_header(file)[0]) > tensors.MAX_ELEMENTS:
            raise ValueError(f"an array has more than {tensors.MAX_ELEMENTS:,} elements")
        file.seek(0)
        return header.read_array(file)


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, ValueError, OSError, EOFError, RuntimeError, MemoryError) as error:
        raise InputError(f"{path} is not a usable .npz file: {error}", "Save plain arrays with numpy.savez.") from error

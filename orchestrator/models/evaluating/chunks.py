"""Samples as files of raw tensors. The same samples always make the same files, so every cache takes them once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from orchestrator.host.cache import cached, key_of
from orchestrator.host.hashes import sha256_of
from orchestrator.lazy import Array, np
from orchestrator.models.building.conversions import conversions_of, convert_like, unconverted
from orchestrator.models.data import tensors
from orchestrator.models.data.inputs import Input
from orchestrator.models.evaluating.fitting import Column

CHUNK_BYTES = 16 << 20
MOST_INFERENCES = 1000  # A chunk of tiny samples stops at this many.
_PROGRESS_LINES = 20


class Chunk(NamedTuple):
    inferences: int
    files: list[Path | None]  # Each input has its values one after another, or None if it keeps the job's own.

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files if file)


def make_chunks(columns: Sequence[Column | None], on_step: Callable[[str], None]) -> list[Chunk]:
    filled = [column for column in columns if column]
    rows = filled[0].data.rows
    batch = filled[0].batch
    step = batch * max(1, min(CHUNK_BYTES // sum(_bytes_of(column.input) for column in filled), MOST_INFERENCES))
    chunks: list[Chunk] = []
    for start in range(0, len(rows), step):
        if len(chunks) % math.ceil(len(rows) / step / _PROGRESS_LINES) == 0:
            on_step(f"reading samples {start:,}/{len(rows):,}")
        part = rows[start : start + step]
        files = [_file(column.key_of(part), column.tensors(part)) if column else None for column in columns]
        chunks.append(Chunk(math.ceil(len(part) / batch), files))
    return chunks


def origin_of(one: Input, originals: Sequence[Input]) -> int | None:
    """The position of the input that this one was made from. It is None if orch does not know how it was made."""
    # A lab PC may have one file under several paths, so its content is compared.
    root, *marks = ((each.seed, each.data and sha256_of(each.data)) for each in (unconverted(one), *originals))
    return marks.index(root) if root in marks else None


def converted_chunk(chunk: Chunk, originals: Sequence[Input], inputs: Sequence[Input]) -> Chunk:
    """A chunk that was made for `originals`, in the order, layout and type of `inputs`."""
    files = []
    for one in inputs:
        position = origin_of(one, originals)
        assert position is not None, "the job was refused otherwise"
        file = chunk.files[position]
        original = originals[position]
        if file and (conversions_of(one) or one.dtype != original.dtype):
            key = key_of(sha256_of(file), original.dtype, original.shape, conversions_of(one), one.dtype)
            arrays = map(partial(convert_like, one), _arrays_in(file, original, chunk.inferences))
            file = _file(key, map(partial(tensors.cast, dtype=one.dtype), arrays))
        files.append(file)
    return Chunk(chunk.inferences, files)


def _arrays_in(file: Path, one: Input, count: int) -> Iterator[Array]:
    with file.open("rb") as stream:
        for _ in range(count):
            yield np.frombuffer(stream.read(_bytes_of(one)), tensors.numpy_dtype(one.dtype)).reshape(one.shape)


def _bytes_of(one: Input) -> int:
    return math.prod(one.shape) * tensors.numpy_dtype(one.dtype).itemsize


def _file(key: str, arrays: Iterable[Array]) -> Path:
    """`arrays` must be lazy, since it is not needed if the cache has the file."""

    def write(folder: Path) -> None:
        with (folder / "chunk").open("wb") as file:
            file.writelines(array.tobytes() for array in arrays)

    return cached("samples", key, write) / "chunk"

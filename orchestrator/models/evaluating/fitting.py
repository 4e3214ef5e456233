"""Which of a model's inputs a data set fills, and the values that it gives them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from orchestrator.errors import InputError
from orchestrator.host.cache import key_of
from orchestrator.lazy import Array, np
from orchestrator.models.data import images, tensors
from orchestrator.models.data.inputs import Input
from orchestrator.models.evaluating.data_set import LABELS, DataSet
from orchestrator.spec.steps import ImageOptions


@dataclass(frozen=True)
class Column:
    """The values of one input, over all the samples."""

    data: DataSet
    input: Input
    batch: int  # One inference takes this many samples.
    options: ImageOptions
    array: str | None = None  # This is its name in an .npz.

    def key_of(self, rows: Sequence[int]) -> str:
        how = self.array or self.options.model_dump()
        return key_of(self.data.key_of_rows(rows), how, self.input.dtype, self.input.shape)

    def tensors(self, rows: Sequence[int]) -> Iterator[Array]:
        """One for each inference. The last sample is repeated to fill the last batch."""
        padded = [*rows, *[rows[-1]] * (-len(rows) % self.batch)]
        batches = [padded[start : start + self.batch] for start in range(0, len(padded), self.batch)]
        if self.array:
            yield from map(partial(self._from_array, tensors.read_npy(self.data.arrays[self.array])), batches)
        else:
            with ThreadPoolExecutor() as decoders:
                yield from decoders.map(self._from_files, batches)

    def _from_array(self, array: Array, rows: list[int]) -> Array:
        try:
            return tensors.cast(array[rows], self.input.dtype).reshape(self.input.shape)
        except InputError as error:
            raise error.at(f"{self.data.place_of(rows[0])}, '{self.array}'") from error

    def _from_files(self, rows: list[int]) -> Array:
        return np.stack([self._from_file(row) for row in rows]).reshape(self.input.shape)

    def _from_file(self, row: int) -> Array:
        file = self.data.files[row]
        one = self.input
        shape = (1, *one.shape[1:]) if self.batch > 1 else one.shape
        try:
            if file.suffix.lower() != ".npy":
                return images.image_tensor([file], shape, one.dtype, self.options)
            array = tensors.read_npy(file)
            if _long_axes(array.shape) != _long_axes(shape):
                raise InputError(f"{file} has shape {list(array.shape)}, not {list(shape)}", "Save it in that shape.")
            return np.asarray(tensors.cast(array, one.dtype)).reshape(shape)
        except InputError as error:
            is_named = not self.data.lines and str(file) in error.message
            raise (error if is_named else error.at(self.data.place_of(row))) from None


def fit(data: DataSet, inputs: Sequence[Input], options: ImageOptions) -> list[Column | None]:
    """A column for each input, or None for one that keeps the values which the job gives it."""
    if not inputs:
        raise InputError("the model does not declare its inputs", "Give each a shape under 'inputs'.")
    columns = _of_files(data, inputs, options) if data.files else _of_arrays(data, inputs, options)
    for one, column in zip(inputs, columns, strict=True):
        if column is None and _is_made_up(one):
            fix = "Give it an array of that name in an .npz, or a 'data' or 'value' under 'inputs'."
            raise InputError(f"{data.path} has nothing for input '{one.name}'", fix)
        if column and one.dtype == "string":
            raise InputError(f"input '{one.name}' takes strings, which a data set cannot give", "Evaluate on tokens.")
        if column:
            next(column.tensors(data.rows[:1]))  # Wrong keys or types show in the first sample.
    if len({column.batch for column in columns if column}) > 1:
        raise InputError("the inputs take different numbers of samples at once", "Give them the same batch.")
    return columns


def _is_made_up(one: Input) -> bool:
    return one.data is None


def _of_files(data: DataSet, inputs: Sequence[Input], options: ImageOptions) -> list[Column | None]:
    first = data.files[data.rows[0]]
    if first.suffix.lower() == ".npy":
        one = next(filter(_is_made_up, inputs), inputs[0])
        batch = _batch_of(one, tensors.read_npy(first).shape, str(first))
    else:
        one = next((one for one in inputs if _takes_images(one, options)), inputs[0])
        batch = images.batch_of(one.shape)
    return [Column(data, one, batch, options) if other is one else None for other in inputs]


def _takes_images(one: Input, options: ImageOptions) -> bool:
    with suppress(InputError):
        return bool(images.layout_of(one.shape, options))
    return False


def _of_arrays(data: DataSet, inputs: Sequence[Input], options: ImageOptions) -> list[Column | None]:
    # A model's only input takes the only array, whatever each is called.
    are_alone = len(inputs) == len(data.arrays) == 1
    names = [*data.arrays] if are_alone else [one.name or str(position) for position, one in enumerate(inputs)]
    if not data.arrays.keys() & set(names):
        problem = f"{data.path} has no array for any input, only: {', '.join(data.arrays) or LABELS}"
        raise InputError(problem, f"Name its arrays {', '.join(names)} and {LABELS}.")

    def column(one: Input, name: str) -> Column:
        sample = tensors.read_npy(data.arrays[name]).shape[1:]
        return Column(data, one, _batch_of(one, sample, f"'{name}' in {data.path}"), options, name)

    return [column(one, name) if name in data.arrays else None for one, name in zip(inputs, names, strict=True)]


def _batch_of(one: Input, sample: Sequence[int], where: str) -> int:
    if math.prod(one.shape) and _long_axes(sample) == _long_axes(one.shape):
        return 1
    if math.prod(one.shape) and _long_axes(sample) == _long_axes(one.shape[1:]):
        return one.shape[0]
    problem = f"a sample of {where} has shape {list(sample)}, and input '{one.name}' takes {list(one.shape)}"
    raise InputError(problem, "Save the samples in that shape, or give the input theirs with 'shape' or 'dims'.")


def _long_axes(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]

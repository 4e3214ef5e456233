"""Calibration data, from arrays or images to samples of exactly the shape and type that a model takes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from orchestrator.errors import InputError
from orchestrator.host.cache import cached, key_of
from orchestrator.host.hashes import sha256_of
from orchestrator.lazy import Array, np
from orchestrator.models.data import images, tensors
from orchestrator.models.data.inputs import Input
from orchestrator.spec.steps import Calibrated, ImageOptions

T = TypeVar("T")


def calibration_samples(options: Calibrated, inputs: Sequence[Input]) -> list[list[Path]]:
    """For each sample, a `.npy` file for each input."""
    columns = [_samples_of(one, data_files(_source(options, inputs, one)), options) for one in inputs]
    if len(set(map(len, columns))) > 1:
        counts = ", ".join(f"{one.name}: {len(column)}" for one, column in zip(inputs, columns, strict=True))
        raise InputError(f"the inputs have different numbers of samples ({counts})", "Give each the same number.")
    return [list(sample) for sample in zip(*columns, strict=True)]


def is_sample(path: Path) -> bool:
    return path.suffix.lower() in (".npy", *images.SUFFIXES) and not path.name.startswith(".")


def data_files(source: Path) -> list[Path]:
    found = sorted(source.rglob("*")) if source.is_dir() else [source]
    usable = list(filter(is_sample, found))
    if not usable:
        raise InputError(f"{source} holds no images or .npy files", "Name a .npy file, or a folder of either.")
    return usable


def _source(options: Calibrated, inputs: Sequence[Input], one: Input) -> Path:
    """With several inputs, each has a file or folder of its own, called by its name or its position."""
    assert options.calibration is not None
    if len(inputs) == 1:
        return options.calibration
    names = [f"{stem}{suffix}" for stem in (one.name, inputs.index(one)) for suffix in ("", ".npy")]
    if found := next((options.calibration / name for name in names if (options.calibration / name).exists()), None):
        return found
    fix = f"With several inputs, name a folder that holds {one.name}.npy or {one.name}/, and the like for the others."
    raise InputError(f"{options.calibration} has no data for input '{one.name}'", fix)


def _samples_of(one: Input, files: list[Path], options: Calibrated) -> list[Path]:
    arrays = [file for file in files if file.suffix.lower() == ".npy"]
    if arrays and len(arrays) < len(files):
        raise InputError(f"{options.calibration} mixes images and .npy files", "Keep one kind for each input.")
    chosen = _spread(files, options.samples * (1 if arrays else images.batch_of(one.shape)))

    def fill(folder: Path) -> None:
        samples = _from_arrays(chosen, one, options) if arrays else _from_images(chosen, one, options)
        for index, sample in enumerate(samples):
            np.save(folder / f"{index:06}.npy", tensors.cast(sample, one.dtype))

    settings = options.model_dump(include={"samples", *ImageOptions.model_fields})
    return sorted(
        cached("calibration", key_of(one.dtype, one.shape, settings, list(map(sha256_of, chosen))), fill).iterdir()
    )


def _spread(items: Sequence[T], most: int) -> list[T]:
    """Folders of images are often sorted by class, so the first few would be all alike."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _from_arrays(files: list[Path], one: Input, options: Calibrated) -> list[Array]:
    """A file is one sample, or several along its first axis."""
    samples: list[Array] = []
    for file in files:
        array = tensors.read_npy(file)
        size = math.prod(one.shape)
        tail = one.shape[1:]
        if not size or array.size < size or array.shape[array.ndim - len(tail) :] != tail:
            problem = f"{file} has shape {list(array.shape)}, and input '{one.name}' takes {list(one.shape)}"
            raise InputError(problem, "Save each sample in that shape, or stack them along the first axis.")
        samples += list(array.reshape(-1)[: array.size // size * size].reshape(-1, *one.shape))
    return _spread(samples, options.samples)


def _from_images(files: list[Path], one: Input, options: Calibrated) -> Iterator[Array]:
    batch = images.batch_of(one.shape)
    for start in range(0, len(files), batch):
        group = [files[(start + index) % len(files)] for index in range(batch)]
        try:
            yield images.image_tensor(group, one.shape, one.dtype, options)
        except InputError as error:
            raise error.at(f"input '{one.name}'") from error

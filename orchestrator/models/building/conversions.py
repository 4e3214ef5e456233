"""Inputs that a step or a runtime has converted. Each remembers how, so that a data set's samples can follow it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.host.cache import cached, key_of
from orchestrator.lazy import Array, np
from orchestrator.models.data.inputs import Input


@dataclass(frozen=True, kw_only=True)
class Converted(Input):
    source: Input
    convert: Callable[[Array], Array] = field(compare=False)  # It must pickle, since a job may travel to a lab PC.
    how: object  # These plain values tell the conversion apart from all others, in the keys of the host's cache.


def converted(one: Input, convert: Callable[[Array], Array], how: object) -> Input:
    """The input with the values that `convert` makes of its own."""
    array = convert(one.array())

    def write(folder: Path) -> None:
        np.save(folder / "input.npy", array)

    file = cached("inputs", key_of(one.key, "converted", how), write) / "input.npy"
    return Converted(one.name, array.dtype.name, array.shape, file, source=one, convert=convert, how=how)


def unconverted(one: Input) -> Input:
    """The input that this one was made from, though perhaps under another name and transposed."""
    return unconverted(one.source) if isinstance(one, Converted) else one


def conversions_of(one: Input) -> list[object]:
    """All that was done to the input, as plain values. It is empty if nothing was."""
    earlier = [*conversions_of(one.source), one.how] if isinstance(one, Converted) else []
    return [*earlier, one.axes] if one.axes else earlier


def convert_like(one: Input, array: Array) -> Array:
    """Do to other values what was done to the input's."""
    if isinstance(one, Converted):
        array = one.convert(convert_like(one.source, array))
    return array.transpose(one.axes) if one.axes else array

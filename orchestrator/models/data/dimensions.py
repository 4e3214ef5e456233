"""The sizes of a model's open dimensions, and the one refusal for all that are not known."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from orchestrator.errors import InputError, suggest
from orchestrator.models.model import TensorInfo

Shape = tuple[int, ...]
OpenShape = tuple[int | str | None, ...]

_PLACEHOLDERS = ("", "?", "None", "-1", "*")  # Exporters write these for dimensions that have nothing in common.
_IMAGE = (1, 3, 224, 224)
_LENGTH = 128


def with_zeros_open(declared: Sequence[TensorInfo]) -> list[TensorInfo]:
    """Some exporters write 0 for "any". It means empty only beside an input that is not, and never for a batch."""
    all_empty = all(0 in info.shape for info in declared if info.shape)

    def opened(shape: OpenShape) -> OpenShape:
        is_any = [all_empty or (axis == 0 and len(shape) > 1) for axis in range(len(shape))]
        return tuple(None if size == 0 and is_any[axis] else size for axis, size in enumerate(shape))

    return [replace(info, shape=opened(info.shape)) if info.shape else info for info in declared]


def dimension_names(declared: Iterable[TensorInfo]) -> list[str]:
    """All that `dims` may set. A sum such as `past + sequence` may be set whole, or by its terms."""
    sizes = [size for info in declared for size in info.shape or () if isinstance(size, str) and size]
    return list(dict.fromkeys(name for size in sizes for name in (*_terms(size), size) if not name.isdecimal()))


def require_known(dims: Iterable[str], declared: Sequence[TensorInfo]) -> None:
    names = dimension_names(declared)
    for name in dims:
        if name not in names:
            fix = suggest(name, names) if names else "It names none. Give shapes under 'inputs', or with --shape."
            raise InputError(f"the model has no dimension '{name}'", fix)


class Sizes:
    """A name has the size that `dims` gives it, else the one that it has in the shapes which are given."""

    def __init__(self, dims: Mapping[str, int], given: Iterable[tuple[TensorInfo, Shape]]) -> None:
        self._dims = dims
        seen: dict[str, set[int]] = {}
        for info, shape in given:
            for name, size in zip(info.shape or (), shape, strict=False):
                if isinstance(name, str) and name not in _PLACEHOLDERS:
                    seen.setdefault(name, set()).add(size)
        self._sizes = {name: min(sizes) for name, sizes in seen.items() if len(sizes) == 1} | dict(dims)

    def fill(self, info: TensorInfo) -> OpenShape | None:
        """The input's shape, with what is still unknown left as the model has it."""
        if info.shape is None:
            return info.default_shape
        defaults = info.default_shape or [1, *[None] * len(info.shape)]
        choices = zip(
            map(self._size_of, info.shape), defaults, map(self._with_a_batch_of_one, info.shape), strict=False
        )
        return tuple(next((size for size in choice if size is not None), None) for choice in choices)

    def require_agreement(self, info: TensorInfo, shape: Shape) -> None:
        """Otherwise a result would be labelled with a size that it was not run at."""
        for name, size in zip(info.shape or (), shape, strict=False):
            if isinstance(name, str) and self._dims.get(name, size) != size:
                problem = f"its shape {list(shape)} has {name}={size}, and 'dims' says {self._dims[name]}"
                raise InputError(problem, "Leave one of them out, or give data of that size.")

    def refusal(self, unknown: Sequence[TensorInfo]) -> InputError:
        """For the shapes that are still open. A guess would time a model that nobody runs, so it is only offered."""
        dims: dict[str, int] = {}
        shapes = []
        for info in unknown:
            shape = self.fill(info)
            usual = usual_shape(shape) if shape else _IMAGE
            if shape is None or any(size is None or size in _PLACEHOLDERS for size in shape):
                shapes.append(f"{info.name}=" * bool(info.name) + ",".join(map(str, usual)))
                continue
            for size, guess in zip(shape, usual, strict=True):
                for name in _terms(size) if isinstance(size, str) else ():
                    if self._size_of(name) is None:
                        dims.setdefault(name, guess)
        flags = [f"--dim {shlex.quote(f'{name}={size}')}" for name, size in dims.items()]
        flags += [f"--shape {shlex.quote(shape)}" for shape in shapes]
        keys = [f"'dims: {{{', '.join(f'{name}: {size}' for name, size in dims.items())}}}'"] * bool(dims)
        keys += ["a 'shape' under 'inputs'"] * bool(shapes)
        fix = f"In a playbook, give {' and '.join(keys)}, with the sizes that you ship. As flags: {' '.join(flags)}"
        return InputError(_described(unknown), fix)

    def _size_of(self, size: int | str | None) -> int | None:
        if not isinstance(size, str) or size in self._sizes:
            return self._sizes[size] if isinstance(size, str) else size
        terms = [int(term) if term.isdecimal() else self._sizes.get(term) for term in _terms(size)]
        return None if None in terms else sum(filter(None, terms))

    @staticmethod
    def _with_a_batch_of_one(size: int | str | None) -> int | str | None:
        """A recurrent model's state has its batch on a later axis."""
        return 1 if isinstance(size, str) and re.fullmatch(r"batch(_?size)?", size.lower()) else size


def usual_shape(shape: OpenShape) -> Shape:
    """With common sizes in place of the open ones, for the user to correct."""
    usual: Sequence[int] = (1, *[_LENGTH] * (len(shape) - 1))
    if len(shape) == len(_IMAGE) and (shape[1] in (1, 3) or not isinstance(shape[1], int)):
        usual = _IMAGE
    if len(shape) == len(_IMAGE) and shape[-1] in (1, 3):
        usual = [_IMAGE[axis] for axis in (0, 2, 3, 1)]
    return tuple(size if isinstance(size, int) else guess for size, guess in zip(shape, usual, strict=False))


def shown(shape: OpenShape) -> list[int | str]:
    return ["?" if size is None else size for size in shape]


def _terms(name: str) -> list[str]:
    is_sum = re.fullmatch(r"\w{1,200}( *\+ *\w{1,200})+", name)
    return [term.strip() for term in name.split("+")] if is_sum else [name]


def _described(unknown: Sequence[TensorInfo]) -> str:
    """Inputs of one shape share a line, since a language model has dozens."""
    groups: dict[OpenShape | None, list[str]] = {}
    for info in unknown:
        groups.setdefault(info.shape, []).append(f"'{info.name}'")
    lines = []
    for shape, names in groups.items():
        who = ", ".join(names) if len(names) <= 3 else f"{', '.join(names[:2])} and {len(names) - 2} more"
        subject, its = (f"input {who}", "its") if len(names) == 1 else (f"inputs {who}", "their")
        problem = f"the model does not give {its} shape" if shape is None else f"{its} shape {shown(shape)} is dynamic"
        lines.append(f"{subject}: {problem}")
    return "\n  ".join(lines)

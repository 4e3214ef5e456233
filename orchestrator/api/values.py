"""Arguments as a program passes them, or as the text of the flags that they stand for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.results.store import Store
from orchestrator.results.types import Run, RunSummary

PathLike = str | Path
AnyRun = Run | RunSummary | str
# A value for the first input, a list of values, or values by name. Text may be NAME=VALUE.
PerInput = PathLike | Sequence[Any] | Mapping[str, Any] | None

_VALUE = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)|true|false"


def seconds(duration: float | str) -> float:
    """`90`, `10m` or `30d`."""
    from orchestrator.spec.fields import Problem, duration_of

    try:
        return float(duration_of(duration))
    except Problem as problem:
        raise problem.error from problem


def share(amount: float | str) -> float:
    """A number is a share already. Text is a percentage, so `"5"` and `"5%"` are 0.05."""
    if not isinstance(amount, str):
        if not amount >= 0:
            raise InputError(f"the threshold is {amount}", "Give a share that is not negative, such as 0.05.")
        return amount
    if not re.fullmatch(r"\d*\.?\d+%?", amount.strip()):
        raise InputError(f"'{amount}' is not a percentage", "Write it as 5 or 5%.")
    return float(amount.replace("%", "")) / 100


def run_id(run: AnyRun) -> str:
    return run if isinstance(run, str) else run.run_id


def given(**values: Any) -> dict[str, Any]:
    """Those that the user set."""
    return {key: value for key, value in values.items() if not _is_unset(value)}


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, list | dict) and not value)


def count(number: int, name: str) -> int:
    if not isinstance(number, Integral) or number < 1:
        raise InputError(f"'{name}' is {number!r}", "Give a whole number of at least 1.")
    return int(number)


def inputs_from(**flags: PerInput) -> list[dict[str, Any]]:
    """Entries of `inputs:`. A value with no name belongs to the input at its position."""
    by_position: dict[int, dict[str, Any]] = {}
    by_name: dict[str, dict[str, Any]] = {}
    for key, values in flags.items():
        for position, (name, value) in enumerate(_named(values)):
            entry = by_position.setdefault(position, {}) if name is None else by_name.setdefault(name, {"name": name})
            entry |= _data_or_value(value) if key == "data" else {key: value}
    return [*(by_position.get(index, {}) for index in range(max(by_position, default=-1) + 1)), *by_name.values()]


def dims_from(dim: PerInput) -> dict[str, Any]:
    """`dims:`, from a mapping or from NAME=N texts."""
    if isinstance(dim, Mapping):
        return dict(dim)
    dims = {}
    for text in map(str, dim if isinstance(dim, list | tuple) else filter(None, [dim])):
        name, _, size = (part.strip() for part in text.rpartition("="))
        if not name or not size.isdecimal():
            raise InputError(
                f"--dim '{text}' is not NAME=N", "Write one for each dimension, such as --dim sequence=128."
            )
        dims[name] = size
    return dims


def _data_or_value(given: Any) -> dict[str, Any]:
    """Text is a path, unless there is no such file and it reads as one number or several."""
    if isinstance(given, str) and not os.path.exists(given):
        words = re.split(r"[,\s]+", given.strip("[] "))
        if all(re.fullmatch(_VALUE, word, re.IGNORECASE) for word in words):
            return {"value": words if len(words) > 1 else words[0]}
    if isinstance(given, str | os.PathLike | None):
        return {"data": given}
    return {"value": given.tolist() if hasattr(given, "tolist") else given}


def _named(values: PerInput) -> Iterator[tuple[str | None, Any]]:
    if isinstance(values, Mapping):
        yield from values.items()
    elif isinstance(values, list | tuple) and not any(isinstance(value, Integral) for value in values):
        for value in values:
            yield _name_and_value(value)
    elif values is not None:  # A list of numbers is one shape.
        yield _name_and_value(values)


def _name_and_value(value: Any) -> tuple[str | None, Any]:
    if isinstance(value, str) and "=" in value and not os.path.exists(value):  # A path may hold "=" too.
        name, _, rest = value.partition("=")
        return name, rest
    return None, value


def loaded(store: Store, run: AnyRun) -> Run:
    return run if isinstance(run, Run) else store.load(run_id(run))

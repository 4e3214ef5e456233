"""A job's matrix: its axes, and what one value of each makes of the job."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from typing import Any

from orchestrator.errors import InputError
from orchestrator.spec.document import Map
from orchestrator.spec.fields import as_list

DIMENSION = "dims."  # An axis whose name starts with this sets one entry of `dims`.
_MERGED = ("options", "env", "dims")
# A command takes options of any name, and had these before they were job keys.
_ALSO_OPTIONS = ("dims", "duration", "evaluate", "load", "metrics")


def overlaid(upper: Map, lower: Map) -> Map:
    """Job keys over others. Each replaces the one below it, but for the few mappings that are merged."""
    job = upper.over(lower)
    for key in _MERGED:
        job[key] = upper.section(key).over(lower.section(key))
    return job


def axes_of(matrix: Map) -> dict[str, list[Any]]:
    axes = {key: as_list(values) for key, values in matrix.items()}
    if _has_variants(matrix):
        axes["variant"] = list(matrix["variant"])
    for key, values in axes.items():
        if key in ("matrix", "options", "devices"):
            raise InputError(f"{matrix.where(key)}: a matrix cannot vary '{key}'", "List options by their own names.")
        if not values or matrix[key] is None:
            raise InputError(f"{matrix.where(key)}: '{key}' has no values", "List at least one, or remove the key.")
        if len(set(map(repr, values))) < len(values):
            raise InputError(f"{matrix.where(key)}: '{key}' repeats a value", "To run it more often, raise 'launches'.")
    return axes


def combinations(job: Map, job_keys: Collection[str]) -> Iterator[tuple[dict[str, Any], Map]]:
    """Each choice of one value for every axis, with the job's keys as that choice leaves them."""
    matrix = job.section("matrix")
    axes = axes_of(matrix)
    for values in itertools.product(*axes.values()):
        params = dict(zip(axes, values, strict=True))
        others = dict(params)
        entry = overlaid(job, Map(job.place))
        if _has_variants(matrix):
            entry = overlaid(_variant(matrix, others.pop("variant")), job)
        # The other axes tell whether it is a command, and one dimension is set within the `dims` that an axis chose.
        for key in sorted(others, key=lambda key: (key.startswith(DIMENSION), key in _ALSO_OPTIONS)):
            _set(entry, key, others[key], matrix, job_keys)
        yield params, entry


def is_command(job: Map) -> bool:
    return job.get("command") is not None and str(job.get("runtime") or "command").lower() == "command"


def inherited(own: Map, defaults: Map) -> frozenset[str]:
    """The options and dimensions that only `defaults` names, each as its axis would be called."""
    return frozenset(_named_in(defaults) - _named_in(own))


def _named_in(job: Map) -> set[str]:
    matrix = job.section("matrix")
    names = {*job.section("options"), *(DIMENSION + name for name in job.section("dims")), *matrix}
    labels = matrix["variant"] if _has_variants(matrix) else []
    return names.union(*(_named_in(_variant(matrix, label)) for label in labels))


def _has_variants(matrix: Map) -> bool:
    """A plain list under this name is an option like any other, which a command may well have."""
    return isinstance(matrix.get("variant"), dict)


def _variant(matrix: Map, label: str) -> Map:
    keys = matrix.section("variant").section(label)
    if "matrix" in keys:
        raise InputError(f"{keys.where('matrix')}: a variant cannot have a matrix", "Make it a job of its own.")
    names = [*keys, *keys.section("options"), *(DIMENSION + name for name in keys.section("dims"))]
    if twice := next((name for name in names if name in matrix and name != "variant"), None):
        problem = f"variant '{label}' sets '{twice}', which is also an axis of the matrix"
        raise InputError(f"{keys.place}: {problem}", "Set it in only one of them.")
    return keys


def _set(entry: Map, key: str, value: Any, matrix: Map, job_keys: Collection[str]) -> None:
    place = matrix.where(key)
    is_commands_option = key in _ALSO_OPTIONS and is_command(entry) and not isinstance(value, dict)
    if key.startswith(DIMENSION):
        entry["dims"] = entry.section("dims")
        entry["dims"].put(key.removeprefix(DIMENSION), value, place)
    elif key in job_keys and not is_commands_option:
        entry.put(key, value, place)
    else:
        entry["options"].put(key, value, place)

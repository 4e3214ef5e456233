"""Comparing detections as a set, since rounding changes their order and which of the weakest are kept."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from orchestrator.lazy import Array, np
from orchestrator.models.building.matching import ModelWithInputs
from orchestrator.models.checking.agreement import Agreement, Tolerance, compare

_MOST_COLUMNS = 32  # A detection with more values than this, such as a mask, is recognised by a sample of them.


def detection_axes(source: ModelWithInputs, outputs: Sequence[Array]) -> dict[int, int]:
    """For each output that lists detections, the axis that it lists them along: the first that is not the batch."""
    model = source.model
    if not model.selections or not model.outputs or len(model.outputs) != len(outputs):
        return {}
    batch = next((one.shape[0] for one in source.inputs if one.shape), 1) if isinstance(source.inputs, list) else 1
    batch_names = {info.shape[0] for info in model.inputs or [] if info.shape}
    axes = {}
    for index in model.selections:
        shape = outputs[index].shape
        declared = [isinstance(size, int) or size in batch_names - {None} for size in model.outputs[index].shape or ()]
        # There may happen to be as many detections as the batch is long.
        only_first_varies = declared[:2] == [False, True]
        axes[index] = int(len(shape) > 1 and shape[0] == batch and not only_first_varies)
    return axes


def compare_with_detections(
    expected: Sequence[Array],
    actual: Sequence[Array],
    axes: Mapping[int, int],
    tolerance: Tolerance,
    k: int | None = None,
    *,
    equal_nan: bool = False,
) -> Agreement:
    """As `compare`. If the outputs differ as they stand, those in `axes` are paired off, and the pairs compared."""
    in_order = compare(expected, actual, k, tolerance=tolerance, equal_nan=equal_nan)
    if len(expected) != len(actual) or not in_order.difference(tolerance):
        return in_order
    wanted, got = list(expected), list(actual)
    shares = []
    for (batch, count, actual_count), members in _lists(wanted, got, axes).items():
        if not count or not actual_count:
            return Agreement(problem=_counted(members[0], batch * actual_count, batch * count, 0))
        for index in members:
            wanted[index] = wanted[index].reshape(batch * count, -1)
            got[index] = got[index].reshape(batch * actual_count, -1)
        tables = [_table([side[index] for index in members], batch) for side in (wanted, got)]
        if not all(np.isfinite(table).all() for table in tables):  # Leaving such a row unpaired would hide it.
            return in_order
        rows, actual_rows = _pairs(tables[0], tables[1], tolerance)
        fewer, more = sorted(map(len, tables))
        one_more = len(rows) == fewer == more - 1
        too_few = not rows or (more - len(rows) > tolerance.unpaired * more and not one_more)
        if too_few or _count_same_indices(tables[0], tables[1]) > len(rows):
            return Agreement(problem=_counted(members[0], batch * actual_count, batch * count, len(rows)))
        shares.append(len(rows) / more)
        for index in members:
            wanted[index], got[index] = wanted[index][rows], got[index][actual_rows]
        for index, (one, other) in enumerate(zip(wanted, got, strict=True)):
            if one.size == other.size == 1 and (one.item(), other.item()) == (count, actual_count):
                got[index] = one  # This output only counts the detections.
    if not shares:
        return in_order
    return replace(compare(wanted, got, k, tolerance=tolerance, equal_nan=equal_nan), paired=min(shares))


def _counted(index: int, count: int, expected_count: int, pairs: int) -> str:
    return f"output {index} has {count} detections and the reference {expected_count}, of which {pairs} are the same"


def _lists(
    expected: Sequence[Array], actual: Sequence[Array], axes: Mapping[int, int]
) -> dict[tuple[int, int, int], list[int]]:
    """Outputs by their batch and each side's count. Those that share these are one list, so a box keeps its label."""
    lists: dict[tuple[int, int, int], list[int]] = {}
    for index, axis in axes.items():
        wanted, got = expected[index].shape, actual[index].shape
        if len(wanted) == 1 and expected[index].size == actual[index].size:  # A text file has no shape.
            wanted = got
        alike = len(wanted) == len(got) > axis and wanted[:axis] + wanted[axis + 1 :] == got[:axis] + got[axis + 1 :]
        numeric = not {expected[index].dtype.kind, actual[index].dtype.kind} & set("cSU")
        several = max(expected[index].size, actual[index].size) > 1
        if alike and numeric and several:
            lists.setdefault((math.prod(got[:axis]), wanted[axis], got[axis]), []).append(index)
    return lists


def _table(outputs: Sequence[Array], batch: int) -> Array:
    """One row for each detection: its place in the batch, and its values from every output."""
    samples = np.arange(batch).repeat(len(outputs[0]) // batch)[:, None]
    narrow = [one for one in outputs if one.shape[1] <= _MOST_COLUMNS]
    columns = narrow or [one[:, :: math.ceil(one.shape[1] / _MOST_COLUMNS)] for one in outputs]
    return np.hstack([samples, *(one.astype("float64") for one in columns)])


def _label_columns(expected: Array, actual: Array) -> Array:
    """Whole numbers are labels and indices, which must be equal."""
    whole: Array = (expected == expected.round()).all(axis=0) & (actual == actual.round()).all(axis=0)
    return whole


def _count_same_indices(expected: Array, actual: Array) -> int:
    """Where indices tell every detection apart, one that both sides kept must pair off, or else it has moved."""
    labels = _label_columns(expected, actual)
    wanted, got = (set(map(tuple, side[:, labels].tolist())) for side in (expected, actual))
    return len(wanted & got) if (len(wanted), len(got)) == (len(expected), len(actual)) else 0


def _pairs(expected: Array, actual: Array, tolerance: Tolerance) -> tuple[list[int], list[int]]:
    """The rows of each side that have a counterpart, in the reference's order. No row is used twice."""
    reach = np.maximum(tolerance.displacement * np.abs(expected).max(axis=0), tolerance.rounding)
    reach[_label_columns(expected, actual)] = 0.5
    # Searching along the most telling column spares comparing every row with every other.
    column = int(np.argmax(actual.std(axis=0) / reach))
    order = np.argsort(actual[:, column], kind="stable")
    keys = actual[order, column]
    starts = np.searchsorted(keys, expected[:, column] - reach[column], "left")
    stops = np.searchsorted(keys, expected[:, column] + reach[column], "right")
    is_free = np.ones(len(actual), bool)
    pairs: dict[int, int] = {}
    for row, values in enumerate(expected):
        candidates = order[starts[row] : stops[row]]
        candidates = candidates[is_free[candidates]]
        distances = (np.abs(actual[candidates] - values) / reach).max(axis=1)
        if distances.size and distances.min() <= 1:
            pairs[row] = int(candidates[distances.argmin()])
            is_free[pairs[row]] = False
    return list(pairs), list(pairs.values())

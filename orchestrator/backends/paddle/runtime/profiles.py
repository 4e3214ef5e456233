"""The per-layer tables that profile and precision builds print on stderr."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from orchestrator.results.types import Layer, LayerValues
from orchestrator.runtimes.text import number

_TITLE = re.compile(r"===== (Detailed Dispatch|Concise Create|Concise Dispatch) Profiler Summary")
_PRECISION_TITLE = "Detailed Precision Profiler Summary"
_PRECISION_ROW = re.compile(r"^([^\s:]+):(\S+) +(\S+):[^\s:]+ +\{([\d,-]{0,200})\} +(\S+) +(\S+) +(\S+)", re.MULTILINE)

# Each column's name in a result. v2.13 renamed some. GOPs is work and GOPS is a rate.
_TEXT_COLUMNS = {
    "OperatorType": "operator", "KerneAttr(Place)": "place", "KernelFuncName": "kernel", "Remark": "remark",
    "InDim": "input", "FilterDim": "filter", "OutDim": "output",
    "GlobalWorkSize": "global_work_size", "LocalWorkSize": "local_work_size",
}  # fmt: skip
_NUMBER_COLUMNS = {
    "Avg(ms)": "avg_ms", "Min(ms)": "min_ms", "Max(ms)": "max_ms", "Last(ms)": "last_ms", "Cur(ms)": "last_ms",
    "Avg(%)": "percent", "Per(%)": "percent", "GOPs": "gops", "MFLOPs": "gops", "GOPS": "gops_per_s",
    "CalledTimes": "calls", "clAvg(ms)": "gpu_avg_ms", "clMin(ms)": "gpu_min_ms", "clMax(ms)": "gpu_max_ms",
    "clAvg(%)": "gpu_percent",
}  # fmt: skip


@dataclass(frozen=True)
class ProfileTable:
    cycles: int | None  # Only the concise tables give the number of cycles.
    rows: list[dict[str, Any]]


def read_tables(stderr: str) -> dict[str, ProfileTable]:
    """The last table of each kind. Earlier ones are from the converter, and all zero, or from earlier inferences."""
    lines = stderr.splitlines()
    starts = {match[1]: index for index, line in enumerate(lines) if (match := _TITLE.search(line))}
    tables = {}
    for title, start in starts.items():
        cycles = re.search(r"Timing cycle = (\d{1,18})", lines[start - 1]) if start else None
        tables[title.lower().replace(" ", "_")] = ProfileTable(
            int(cycles[1]) if cycles else None, _rows(lines[start + 1 :])
        )
    return tables


def _rows(lines: list[str]) -> list[dict[str, Any]]:
    """Cells overflow their columns, so they are split at spaces and matched to the header by position."""
    header = lines[0].split() if lines else []
    rows = []
    for cells in map(str.split, lines[1:]):
        if len(cells) == len(header) - 1 and "Remark" in header:  # An empty remark leaves the row one cell short.
            cells.insert(header.index("Remark"), "N/A")
        if len(cells) != len(header) or len(cells) < 3 or "/" not in cells[1]:
            break
        row: dict[str, Any] = {}
        for column, cell in zip(header, cells, strict=True):
            if column in _TEXT_COLUMNS:
                row[_TEXT_COLUMNS[column]] = None if cell in ("N/A", "NotImpl") else cell
            elif column in _NUMBER_COLUMNS:
                value = number(cell)
                row[_NUMBER_COLUMNS[column]] = value / 1000 if value and column == "MFLOPs" else value
        rows.append(row)
    return rows


def layers_of(tables: dict[str, ProfileTable]) -> list[Layer]:
    """The profile of a run that happened: none if the only tables are the converter's."""
    concise = tables.get("concise_dispatch")
    table = tables.get("detailed_dispatch") or concise
    if table is None or (concise and concise.cycles == 0):
        return []
    timed = any(row.get("avg_ms") for row in table.rows)  # A single inference leaves every time at zero.
    return [_layer(row, timed=timed) for row in table.rows if row.get("operator")]


def _layer(row: dict[str, Any], *, timed: bool) -> Layer:
    details = {key: value for key, value in row.items() if key not in ("operator", "place", "kernel")}
    avg_ms = row.get("gpu_avg_ms") or row.get("avg_ms")  # For a GPU row, the host's time is only that of queueing.
    return Layer(
        operator=row["operator"],
        name=row.get("kernel"),
        place=row.get("place"),
        avg_ms=avg_ms if timed else None,
        details=details,
    )


def read_layer_values(stderr: str) -> list[LayerValues]:
    """The precision table of the last inference."""
    _, found, table = stderr.rpartition(_PRECISION_TITLE)
    return [
        LayerValues(
            operator=operator,
            place=place,
            tensor=tensor,
            shape=[int(size) for size in re.findall(r"-?\d+", shape)],
            mean=number(mean),
            std=number(std),
            growth=number(growth),
        )
        for operator, place, tensor, shape, mean, std, growth in _PRECISION_ROW.findall(table if found else "")
    ]

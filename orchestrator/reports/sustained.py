"""Sustained speed and energy as short sentences and a table, the same in every report."""

from __future__ import annotations

from collections.abc import Iterable

from orchestrator.reports.words import job_label, number
from orchestrator.results.types import Result, Sustained, Window
from orchestrator.runtimes.long_launch import NO_AGENT, NO_SENSOR

Table = tuple[list[str], list[list[str]]]  # These are headers and rows. A `>` marks a column of numbers.


def sustained_text(result: Result) -> str:
    found = result.sustained
    if found is None:
        return ""
    times = f"{number(found.first_ms)} → {number(found.last_ms)} ms"
    parts = [f"{times} ({found.slowdown:+.1%}) over {number(round(found.windows[-1].end_s, 1))} s"]
    if degrees := [one.temperature_c for one in found.windows if one.temperature_c is not None]:
        parts.append(f"{degrees[0]:.1f} → {degrees[-1]:.1f} °C")
    if throttled := next((one for one in found.windows if one.throttled), None):
        parts.append(f"throttled by {throttled.end_s:.0f} s")
    return "; ".join(parts)


def energy_text(result: Result) -> str:
    """Why there is no figure is told only where the user may have expected one."""
    found, evidence = result.energy, result.evidence.energy
    if found is None:
        is_expected = result.sustained or evidence.reason not in (None, NO_SENSOR, NO_AGENT)
        return f"not measured: {evidence.reason}" if is_expected else ""
    watts = f"{number(found.avg_w)} W against {number(found.idle_w)} W at rest"
    text = f"{number(found.mj_per_inference)} mJ for each inference; {watts}, from {found.source}"
    return "; ".join(filter(None, [text, evidence.caveat]))


def long_run_table(results: Iterable[Result]) -> Table | None:
    """A row for each result that has either figure."""
    rows = [_figures(result) for result in results if result.sustained or result.energy]
    return _table(rows) if rows else None


def window_table(sustained: Sustained) -> Table:
    return _table([_cells(window, sustained.first_ms) for window in sustained.windows])


def _table(rows: list[dict[str, str]]) -> Table:
    """It leaves out the columns that nothing was measured for."""
    headers = [header for header in rows[0] if any(row[header] != "-" for row in rows)]
    return headers, [[row[header] for header in headers] for row in rows]


def _figures(result: Result) -> dict[str, str]:
    sustained, energy = result.sustained, result.energy
    return {
        "Device": result.device,
        "Job": job_label(result.job, result.params),
        ">First ms": number(sustained.first_ms) if sustained else "-",
        ">Last ms": number(sustained.last_ms) if sustained else "-",
        ">Slowdown": f"{sustained.slowdown:+.1%}" if sustained else "-",
        ">Peak °C": number(result.evidence.thermal.peak_c),
        ">mJ/inference": number(energy.mj_per_inference) if energy else "-",
        ">Avg W": number(energy.avg_w) if energy else "-",
        ">Idle W": number(energy.idle_w) if energy else "-",
        "Source": energy.source if energy else "-",
    }


def _cells(window: Window, first_ms: float) -> dict[str, str]:
    return {
        ">until s": f"{window.end_s:.1f}",
        ">inferences": str(window.inferences),
        ">avg ms": number(window.avg_ms),
        ">change": f"{window.avg_ms / first_ms - 1:+.1%}",
        ">°C": "-" if window.temperature_c is None else f"{window.temperature_c:.1f}",
        ">CPU MHz": "/".join(f"{mhz:.0f}" for mhz in window.cpu_mhz.values()) or "-",
        ">GPU MHz": number(window.gpu_mhz),
        ">NPU MHz": number(window.npu_mhz),
        "heat": "throttled" if window.throttled else "-",
    }

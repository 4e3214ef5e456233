"""The table of layers that the runtime logs at level 4, and the placement that it or the compiler's table shows."""

from __future__ import annotations

import re
from statistics import fmean

from orchestrator.backends.rknn.runtime.monitor import with_logcat
from orchestrator.backends.rknn.workers.layers import count_by_place
from orchestrator.devices.artifacts import OUT
from orchestrator.models.model import Model
from orchestrator.results.types import Layer
from orchestrator.runtimes.base import Measurement

LOG = "profile.log"
RUNS = 10

# Runtimes before 2.0 print the three counts of cycles as columns, and later ones join them with slashes.
_ROW = re.compile(
    r"\b(?P<index>\d{1,9}) +(?P<operator>\w+) +(?P<dtype>\w+) +(?P<place>NPU|CPU|GPU) +"
    r"(?P<input>\S+) +(?P<output>\S+) +\d+[/ ]+\d+[/ ]+\d+ +(?P<us>\d{1,12}) (?P<rest>.*)"
)
_FULL_NAME = re.compile(r"[A-Za-z]\w*:(.*[^%])")  # It is the row's last word, unless that is a percentage.


def profiling(command: str, *, on_android: bool) -> str:
    """Shell text that runs `command` in the first launch. Logging slows it down, so it is not the timed process."""
    logged = f"RKNN_LOG_LEVEL=4 {command}"
    return f'[ "$ORCH_LAUNCH" = 1 ] && ({with_logcat(logged) if on_android else logged}) >{OUT}/{LOG} 2>&1'


def read_profile(log: str) -> list[Layer]:
    """The average over the log's tables. The first is a warm-up, unless it is the only one."""
    tables = [table for text in log.split(" Time(us) ")[1:] if (table := list(_ROW.finditer(text)))]
    most_rows = max(map(len, tables), default=0)
    whole = [table for table in tables[1:] or tables if len(table) == most_rows] or tables[:1]
    return [_layer(rows) for rows in zip(*whole, strict=True)]


def _layer(rows: tuple[re.Match[str], ...]) -> Layer:
    row = rows[0]
    shapes = {end: row[end] for end in ("input", "output") if row[end] != "\\"}
    named = _FULL_NAME.fullmatch("".join(row["rest"].split()[-1:]))
    return Layer(
        operator=row["operator"],
        name=named[1] if named else None,
        place=row["place"],
        avg_ms=fmean(int(one["us"]) for one in rows) / 1000,
        details={"index": int(row["index"]), "dtype": row["dtype"], **shapes},
    )


def judge_placement(measurement: Measurement, model: Model) -> None:
    """The compiler decides where each layer runs. It says so while it builds, and the runtime in a profile."""
    evidence = measurement.evidence
    profiled = count_by_place((layer.operator, str(layer.place)) for layer in measurement.profile)
    if places := profiled or model.details.get("layers_by_place"):
        counts = {place: sum(operators.values()) for place, operators in places.items()}
        total = sum(counts.values())
        witness = "the profile has" if profiled else "the compiler put"
        evidence.reasons += [f"{witness} {n} of {total} layers on the {place}" for place, n in counts.items()]
        evidence.cpu_operators = dict(places.get("CPU", {}))
        measurement.placement = "accelerator" if "CPU" not in places else "partial" if len(places) > 1 else "fallback"
    elif model.details["toolkit"] == 1:
        evidence.reasons.append("toolkit 1 does not tell which layers run on the CPU")
    else:
        evidence.reasons.append("a ready file tells which layers run on the CPU only with 'profile: true'")

"""ONNX Runtime's JSON profile: the time of each operator, and the provider that ran it."""

from __future__ import annotations

from collections import defaultdict
from statistics import fmean
from typing import Any

from orchestrator.errors import JobError
from orchestrator.results.types import Layer

_SUFFIX = "_kernel_time"


def read_profile(events: Any) -> list[Layer]:
    times: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    try:
        for event in events:
            if event.get("cat") == "Node" and event["name"].endswith(_SUFFIX):
                node = event["name"].removesuffix(_SUFFIX), event["args"]["op_name"], event["args"]["provider"]
                times[node].append(event["dur"] / 1000)
        return [
            # The first run is left out, because it is cold.
            Layer(name=name, operator=operator, place=provider, avg_ms=fmean(runs[1:] or runs))
            for (name, operator, provider), runs in times.items()
        ]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        problem = f"ONNX Runtime's profile is not in the known form: {error!r}"
        raise JobError("incomplete-output", problem, "Use ONNX Runtime 1.14 or later.") from error

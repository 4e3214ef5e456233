"""From a task's measurements to its result's figures and verdicts."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from orchestrator.errors import JobError
from orchestrator.models.tensors import Array
from orchestrator.results.statistics import combine, over
from orchestrator.results.types import Placement, Result
from orchestrator.runtimes.base import Measurement
from orchestrator.spec.playbook import JobSpec

KEEP_TENSORS_UP_TO_BYTES = 1 << 20
_WORST_FIRST: list[Placement] = ["fallback", "partial", "accelerator", "cpu", "unknown"]


def summarise(result: Result, measurements: list[Measurement]) -> None:
    result.latency_ms = combine(result.launches)
    if result.latency_ms.avg:
        result.throughput_per_s = 1000 / result.latency_ms.avg
    result.peak_memory_mb = over(max, (launch.peak_memory_mb for launch in result.launches))

    first = measurements[0]
    result.outputs, result.profile = first.outputs, first.profile
    result.layer_values, result.details = first.layer_values, {**first.details, **first.launch_details}
    result.versions |= first.versions
    worst = min(measurements, key=lambda measurement: _WORST_FIRST.index(measurement.placement))
    result.verdict.placement, result.evidence.placement = worst.placement, worst.evidence
    result.warnings = list(dict.fromkeys([*result.warnings, *(text for one in measurements for text in one.warnings)]))
    keep_tensors(result, "output", first.tensors, KEEP_TENSORS_UP_TO_BYTES)


def keep_tensors(result: Result, name: str, tensors: Sequence[Array | None], up_to_bytes: float) -> None:
    for index, tensor in enumerate(tensors):
        if tensor is not None and tensor.nbytes <= up_to_bytes:
            plain = tensor if tensor.dtype.type.__module__ == "numpy" else tensor.astype("float32")
            np.save(Path(result.artifacts, f"{name}-{index}.npy"), plain)


def require_placement(result: Result, spec: JobSpec) -> None:
    if result.verdict.placement == "fallback" and not spec.allow_fallback:
        problem = f"the CPU did all the work: {'; '.join(result.evidence.placement.reasons)}"
        fix = "Use a build and a model that suit the accelerator, or set 'allow_fallback: true' to accept CPU timings."
        raise JobError("cpu-fallback", problem, fix)

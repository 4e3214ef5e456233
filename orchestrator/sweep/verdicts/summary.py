"""From a task's measurements to its result's figures and verdicts."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from orchestrator.devices.remote.zones import heat_doubts
from orchestrator.errors import JobError
from orchestrator.lazy import Array, np
from orchestrator.results.statistics import combine, over
from orchestrator.results.types import Placement, Result
from orchestrator.runtimes.base import Measurement
from orchestrator.spec.limits import BudgetSpec
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.verdicts.energy import judge_energy
from orchestrator.sweep.verdicts.load import judge_load
from orchestrator.sweep.verdicts.metrics import require_metric_budget, summarise_metrics
from orchestrator.sweep.verdicts.stability import judge_stability
from orchestrator.sweep.verdicts.sustained import sustained_of

KEEP_TENSORS_UP_TO_BYTES = 1 << 20
_WORST_FIRST: list[Placement] = ["fallback", "partial", "accelerator", "cpu", "unknown"]


def summarise(result: Result, measurements: list[Measurement], spec: JobSpec) -> None:
    """Figures come from the launches that count. Only the first of all brings the outputs back."""
    kept = [measurements[launch.number - 1] for launch in result.launches]
    result.latency_ms = combine(result.launches)
    if result.latency_ms.avg:
        counted = over(fmean, (one.throughput_per_s for one in kept))
        result.throughput_per_s = counted or 1000 / result.latency_ms.avg
    result.peak_memory_mb = over(max, (launch.peak_memory_mb for launch in result.launches))

    first = measurements[0]
    result.outputs = first.outputs
    result.profile = kept[0].profile or first.profile
    result.layer_values = first.layer_values
    result.details = {**first.details, **kept[0].launch_details}
    result.versions |= first.versions
    worst = min(measurements, key=lambda measurement: _WORST_FIRST.index(measurement.placement))
    result.verdict.placement = worst.placement
    result.evidence.placement = worst.evidence
    result.warnings = list(dict.fromkeys([*result.warnings, *(text for one in measurements for text in one.warnings)]))
    keep_tensors(result, "output", first.tensors, KEEP_TENSORS_UP_TO_BYTES)
    _judge_heat(result, spec.thermal.hot)
    judge_load(result)
    judge_stability(result, spec)
    result.sustained = sustained_of(result.launches, spec.thermal.hot)
    judge_energy(result, kept)
    summarise_metrics(result, spec)


def _judge_heat(result: Result, hot_c: float) -> None:
    evidence = result.evidence.thermal
    readings = [reading for launch in result.launches for reading in launch.sensors]
    npu_temperatures = [launch.details.get("npu_temperature_c") for launch in result.launches]
    evidence.peak_c = over(max, [*(reading.temperature_c for reading in readings), *npu_temperatures])
    evidence.reasons = [f"launch {launch.number}: {sign}" for launch in result.launches for sign in launch.throttled]
    if evidence.reasons:
        result.verdict.thermal = "throttled"
    elif unsure := [text for reading in readings for text in heat_doubts(reading, evidence.left_out, hot_c)]:
        evidence.reasons += dict.fromkeys(unsure)
    elif evidence.peak_c is not None or any(reading.thermal_status is not None for reading in readings):
        result.verdict.thermal = "cool"
    else:
        evidence.reasons.append("the device has no temperature sensor that orch can read")
    repeated = [launch for launch in result.discarded_launches if launch.throttled]
    evidence.reasons += [f"launch {launch.number} was repeated: {launch.throttled[0]}" for launch in repeated]
    evidence.reasons += [f"{zone} was left out: {why}" for zone, why in evidence.left_out.items()]


def keep_tensors(result: Result, name: str, tensors: Sequence[Array | None], up_to_bytes: float) -> None:
    for index, tensor in enumerate(tensors):
        if tensor is not None and tensor.nbytes <= up_to_bytes:
            plain = tensor if tensor.dtype.type.__module__ == "numpy" else tensor.astype("float32")
            # The job may have collected a file of this name, which must stay.
            with suppress(FileExistsError), Path(result.artifacts, f"{name}-{index}.npy").open("xb") as file:
                np.save(file, plain)


def require_placement(result: Result, spec: JobSpec) -> None:
    if result.verdict.placement == "fallback" and not spec.allow_fallback:
        problem = f"the CPU did all the work: {'; '.join(result.evidence.placement.reasons)}"
        fix = "Use a build and a model that suit the accelerator, or set 'allow_fallback: true' to accept CPU timings."
        raise JobError("cpu-fallback", problem, fix)


def require_budget(result: Result, budget: BudgetSpec) -> None:
    latency = result.latency_ms
    measured = {
        "avg_ms": latency.avg,
        "p99_ms": latency.p99,
        "init_ms": latency.init,
        "memory_mb": result.peak_memory_mb,
    }
    for name, limit in budget.model_dump(exclude_none=True).items():
        if name in result.metrics:
            require_metric_budget(name, result.metrics[name], limit, was_busy=result.verdict.load == "busy")
        elif (value := measured[name]) is None:
            result.warnings.append(f"the budget for {name} was not checked: this runtime does not measure it")
        elif value > limit:
            fix = "Find what changed with `orch compare`, or raise the job's 'budget'."
            if result.verdict.load == "busy" and name != "memory_mb":
                fix = "Other work held the job up. Stop that work, and run it again."
            raise JobError("over-budget", f"{name} is {value:.4g}, over its budget of {limit:g}", fix)

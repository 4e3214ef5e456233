"""The `rknn` runtime: the kit's `rknn_benchmark`, or else RKNNLite in the Python agent."""

from __future__ import annotations

from functools import partial

from orchestrator.backends.rknn.runtime import monitor
from orchestrator.backends.rknn.runtime.benchmark import BENCHMARK, benchmark_bundle, read_benchmark
from orchestrator.backends.rknn.runtime.logs import known_failure, read_versions, read_warnings
from orchestrator.backends.rknn.runtime.npu import Npu
from orchestrator.backends.rknn.runtime.options import Options
from orchestrator.devices.accelerators import find_accelerator
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.provision.choice import Wanted
from orchestrator.errors import InputError, NotApplicable
from orchestrator.lazy import np
from orchestrator.models.model import Model
from orchestrator.runtimes.agent import engine_bundle, has_python, read_engine_report
from orchestrator.runtimes.base import Binding, Job, Measurement, Runtime, Target
from orchestrator.spec.inventory import Device

_DTYPES = ("float32", "float16", "uint8", "int8", "int16", "int32", "int64", "bool")


class Rknn(Runtime[Options]):
    name = "rknn"
    options_type = Options
    formats = ("rknn",)

    def check(self, job: Job[Options], device: Device) -> None:
        for one in job.inputs:
            if one.dtype not in _DTYPES and job.model.format == "rknn":
                raise InputError(f"RKNN cannot take an input of {one.dtype}", "Give the input 'dtype: float32'.")

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        npu = Npu.of(target.device, target.facts)
        core_mask = npu.core_mask(job.options.core_mask)
        accelerator = find_accelerator(npu.generation.accelerator)
        # Toolkit 1 has no such program, and a kit may serve boards of both generations.
        in_kit = BENCHMARK in target.files_for(job, accelerator) and npu.toolkit == 2
        wanted = Wanted(self.name, f"Or add {BENCHMARK} and librknnrt.so to the device's kit.", in_kit)
        environment = target.provision(wanted) if npu.toolkit == 2 else None
        uses_benchmark = in_kit and not environment
        job = target.prepare(job, npu.chip)
        if uses_benchmark:
            bundle = benchmark_bundle(job, target, core_mask)
        elif environment or has_python(target) or target.device.spec.python or npu.toolkit == 1:
            bundle = engine_bundle(
                job, target, "rknn", environment=environment, toolkit=npu.toolkit, core_mask=core_mask
            )
        else:
            problem = f"the device has neither {BENCHMARK} nor Python"
            raise NotApplicable("not-applicable", problem, f"Add {BENCHMARK} and librknnrt.so to the device's kit.")
        bundle.command = monitor.monitored(bundle.command)

        def preflight() -> list[str]:
            npu.require_fit(job.model)
            return []

        return Binding(job, bundle, partial(_read, job, uses_benchmark), accelerator, preflight)


def _read(job: Job[Options], uses_benchmark: bool, launch: LaunchFiles) -> Measurement:
    log = launch.stdout + launch.stderr
    if uses_benchmark:
        measurement = read_benchmark(job, launch)
    elif launch.exit_status != 0 and (failure := known_failure(log)):
        raise failure
    else:
        measurement = read_engine_report(launch)
    sampled = launch.text(monitor.LOG)
    measurement.versions |= read_versions(log + sampled)
    measurement.warnings += read_warnings(log)
    measurement.launch_details["npu"] = monitor.read_monitor(sampled)
    _match_the_source(measurement, job.model)
    _judge_placement(measurement, job.model)
    return measurement


def _match_the_source(measurement: Measurement, model: Model) -> None:
    """RKNNLite gives no names, and a batch that orch made from copies of one input is checked by its last copy."""
    for output, declared in zip(measurement.outputs, model.outputs or [], strict=False):
        output.name = declared.name
    copies = model.details.get("rknn_batch_size", 1)
    if copies > 1:
        measurement.tensors = [None if one is None else np.array_split(one, copies)[-1] for one in measurement.tensors]


def _judge_placement(measurement: Measurement, model: Model) -> None:
    """The compiler decides where each layer runs, and says so only while it builds."""
    evidence = measurement.evidence
    if places := model.details.get("layers_by_place"):
        counts = {place: sum(operators.values()) for place, operators in places.items()}
        total = sum(counts.values())
        evidence.reasons += [f"the compiler put {n} of {total} layers on the {place}" for place, n in counts.items()]
        evidence.cpu_operators = places.get("CPU", {})
        measurement.placement = "accelerator" if "CPU" not in places else "partial" if len(places) > 1 else "fallback"
    else:
        evidence.reasons.append("only a toolkit 2 build made by the job itself tells which layers run on the CPU")
    if load := measurement.launch_details["npu"].get("peak_load_percent"):
        evidence.reasons.append(f"the NPU's load peaked at {max(load)}%")

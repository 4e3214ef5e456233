"""The `rknn` runtime: the kit's `rknn_benchmark`, or else RKNNLite in the Python agent."""

from __future__ import annotations

import shlex
from functools import partial

from orchestrator.backends.rknn.runtime import feeding, monitor, profile
from orchestrator.backends.rknn.runtime.benchmark import BENCHMARK, benchmark_argv, benchmark_bundle, read_benchmark
from orchestrator.backends.rknn.runtime.logs import known_failure, read_versions, read_warnings, require_core_mask
from orchestrator.backends.rknn.runtime.npu import Npu
from orchestrator.backends.rknn.runtime.options import AUTO, Options
from orchestrator.devices.accelerators import find_accelerator
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.files import PRIVATE
from orchestrator.devices.provision.choice import Wanted
from orchestrator.errors import InputError, JobError, NotApplicable
from orchestrator.lazy import Array, np
from orchestrator.models.model import Model
from orchestrator.runtimes.agent import engine_bundle, has_python, read_engine_report, surround
from orchestrator.runtimes.base import Binding, Job, Measurement, Runtime, Target
from orchestrator.spec.inventory import Device
from orchestrator.spec.playbook import JobSpec

_DTYPES = ("float32", "float16", "uint8", "int8", "int16", "int32", "int64", "bool")
_PROFILER = (
    f"import sys; sys.path.insert(0, '{PRIVATE}/agent.pyz'); "
    f"from device_agents.engines.rknn import profile; profile({profile.RUNS})"
)


class Rknn(Runtime[Options]):
    name = "rknn"
    options_type = Options
    formats = ("rknn",)

    def check(self, job: Job[Options], device: Device) -> None:
        for one in job.inputs:
            if one.dtype not in _DTYPES and job.model.format == "rknn":
                raise InputError(f"RKNN cannot take an input of {one.dtype}", "Give the input 'dtype: float32'.")
        if job.model.format == "rknn":
            feeding.require_built_shapes(job.model, job.inputs)

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        npu = Npu.of(target.device, target.facts)
        masks = npu.context_masks(job.options)
        accelerator = find_accelerator(npu.generation.accelerator)
        # Toolkit 1 has no such program, and a kit may serve boards of both generations.
        in_kit = BENCHMARK in target.files_for(job, accelerator) and npu.toolkit == 2
        wanted = Wanted(self.name, f"Or add {BENCHMARK} and librknnrt.so to the device's kit.", in_kit)
        environment = target.provision(wanted) if npu.toolkit == 2 else None
        uses_benchmark = in_kit and not environment
        job = feeding.with_npu_types(target.prepare(job, npu.chip), npu.toolkit)
        if uses_benchmark:
            bundle = benchmark_bundle(job, target, masks)
            profiler = shlex.join(benchmark_argv(job, profile.RUNS, masks[0]))
        elif environment or has_python(target) or target.device.spec.python or npu.toolkit == 1:
            bundle = engine_bundle(job, target, "rknn", environment=environment, toolkit=npu.toolkit, core_masks=masks)
            profiler = f'"${{orch_python:-python3}}" -B -c {shlex.quote(_PROFILER)}'
        else:
            problem = f"the device has neither {BENCHMARK} nor Python"
            raise NotApplicable("not-applicable", problem, f"Add {BENCHMARK} and librknnrt.so to the device's kit.")
        on_android = target.facts.os == "android"
        command = monitor.with_logcat(bundle.command) if on_android else bundle.command
        bundle.command = monitor.monitored(command, job.spec.duration)
        if job.options.profile and npu.toolkit == 2:
            bundle.command = f"(\n{bundle.command}\n)"
            surround(bundle, [], [f'[ "$status" = 0 ] && {profile.profiling(profiler, on_android=on_android)}'])

        def preflight() -> list[str]:
            npu.require_fit(job.model)
            warnings = [] if uses_benchmark else feeding.conversion_warnings(job)
            if job.options.profile and npu.toolkit == 1:
                warnings.append("'profile' has no effect, because toolkit 1's runtime logs no layers")
            return warnings

        return Binding(
            job,
            bundle,
            partial(_read, job, masks, uses_benchmark),
            accelerator,
            preflight,
            restore=partial(_last_copy, job.model),
        )


def _read(job: Job[Options], masks: list[int], uses_benchmark: bool, launch: LaunchFiles) -> Measurement:
    log = launch.stdout + launch.stderr
    if masks != [AUTO]:
        require_core_mask(log)
    if uses_benchmark:
        measurement = read_benchmark(job, launch)
    elif launch.exit_status != 0 and (failure := known_failure(log)):
        raise failure
    else:
        measurement = read_engine_report(launch)
    measurement.versions |= read_versions(log + launch.text(monitor.LOG))
    measurement.warnings += read_warnings(log)
    measurement.details["input_types"] = [one.dtype for one in job.inputs]
    if len(masks) > 1:
        _add_contexts(measurement, masks, launch)
    if (launch.folder / profile.LOG).exists():
        measurement.profile = profile.read_profile(launch.text(profile.LOG))
        if not measurement.profile:
            measurement.warnings.append(f"the runtime logged no table of layers: see {launch.folder / profile.LOG}")
    _match_the_source(measurement, job.model)
    profile.judge_placement(measurement, job.model)
    _add_npu_readings(measurement, job.spec, launch)
    return measurement


def _add_contexts(measurement: Measurement, masks: list[int], launch: LaunchFiles) -> None:
    rates = launch.envelope["report"].get("contexts_per_s")
    if not (isinstance(rates, list) and len(rates) == len(masks) and all(isinstance(one, float) for one in rates)):
        raise JobError(
            "incomplete-output", "the agent did not count each context's inferences", f"See {launch.folder}."
        )
    measurement.throughput_per_s = sum(rates)
    measurement.launch_details["contexts"] = [
        {"core_mask": mask, "throughput_per_s": rate} for mask, rate in zip(masks, rates, strict=True)
    ]


def _add_npu_readings(measurement: Measurement, spec: JobSpec, launch: LaunchFiles) -> None:
    timed_ms = 1000 * spec.duration if spec.duration else sum(measurement.samples_ms)
    busy_ms = timed_ms + spec.warmup * min(measurement.samples_ms)
    npu = measurement.launch_details["npu"] = monitor.read_monitor(launch.text(monitor.LOG), busy_ms)
    if load := npu.get("peak_load_percent"):
        measurement.evidence.reasons.append(f"the NPU's load peaked at {max(load)}%")
    elif busy_ms < monitor.LOAD_NEEDS_MS:
        measurement.evidence.reasons.append("the NPU's load needs 2 s of inference in a launch: raise 'repeats'")


def _match_the_source(measurement: Measurement, model: Model) -> None:
    """RKNNLite gives no names, and a batch that orch made from copies of one input is checked by its last copy."""
    for output, declared in zip(measurement.outputs, model.outputs or [], strict=False):
        output.name = declared.name
    measurement.tensors = [None if one is None else _last_copy(model, 0, one) for one in measurement.tensors]


def _last_copy(model: Model, _position: int, output: Array) -> Array:
    copies = model.details.get("rknn_batch_size", 1)
    return np.array_split(output, copies)[-1] if copies > 1 else output

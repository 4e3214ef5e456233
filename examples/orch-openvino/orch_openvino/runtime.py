"""The host's side: a job's options, what to send to a device, and what the report means."""

from functools import partial
from typing import Annotated

from pydantic import Field

from orchestrator.plugin import (
    Binding,
    Device,
    InputError,
    Job,
    LaunchFiles,
    Measurement,
    PlacementEvidence,
    Positive,
    Runtime,
    RuntimeOptions,
    Target,
    Wanted,
    engine_bundle,
    one_of,
    read_engine_report,
)

_CPU_ONLY = "What orch can bring runs on the CPU only."


class Options(RuntimeOptions):
    hardware: Annotated[str, one_of("CPU", "GPU", "NPU")] = Field("CPU", description="Where the model runs.")
    threads: Positive | None = Field(None, description="The most CPU threads to use. Default: OpenVINO's choice.")


class OpenVino(Runtime[Options]):
    name = "openvino"
    options_type = Options
    formats = ("onnx",)

    def check(self, job: Job[Options], device: Device) -> None:
        if job.options.threads and job.options.hardware != "CPU":
            raise InputError(f"'threads' does nothing on the {job.options.hardware}", "Remove it.")

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        environment = target.provision(Wanted(self.name, beyond_it="" if job.options.hardware == "CPU" else _CPU_ONLY))
        job = target.prepare(job, None)
        outputs = [one.name for one in job.model.outputs or []]
        bundle = engine_bundle(job, target, "orch_openvino.engine:OpenVino", environment=environment, outputs=outputs)
        return Binding(job, bundle, partial(_read, job.options))


def _read(options: Options, launch: LaunchFiles) -> Measurement:
    """Placement, precision and threads come from the compiled model, not from what was asked for."""
    measurement = read_engine_report(launch)
    compiled = launch.envelope["report"]["compiled"]
    if "CPU" in compiled["hardware"]:
        measurement.placement = "cpu" if options.hardware == "CPU" else "fallback"
    else:
        measurement.placement = "accelerator"
    measurement.evidence = PlacementEvidence(reasons=[f"OpenVINO compiled the model for {compiled['hardware']}"])
    measurement.precision = "float" if compiled["precision"] == "f32" else "fp16"
    measurement.details = compiled
    return measurement

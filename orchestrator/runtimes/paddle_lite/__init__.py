"""The `paddle-lite` runtime: the kit's `benchmark_bin`, or else the `paddlelite` wheel."""

from __future__ import annotations

from pathlib import Path

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle import Bundle
from orchestrator.errors import InputError
from orchestrator.results.types import Facts
from orchestrator.runtimes.base import Job, Measurement, Probe, Runtime, Target
from orchestrator.runtimes.paddle_lite.backend import check_model, choose_backend, npus_of, unapplied
from orchestrator.runtimes.paddle_lite.launch import BINARY, benchmark_bundle, text_file
from orchestrator.runtimes.paddle_lite.options import Options, restate
from orchestrator.runtimes.paddle_lite.reading import read_launch
from orchestrator.runtimes.paddle_lite.wheel import read_wheel_launch, wheel_bundle
from orchestrator.spec.inventory import Device
from orchestrator.spec.playbook import JobSpec


class PaddleLite(Runtime[Options]):
    name = "paddle-lite"
    options_type = Options
    formats = ("paddle", "nb")

    def restate(self, spec: JobSpec, options: Options) -> JobSpec:
        return restate(spec, options)

    def weights_file(self, options: Options) -> Path | None:
        return options.param_file

    def check(self, job: Job[Options], device: Device) -> None:
        if job.options.backend == "opencl_buffer" and any(step.name == "paddle-opt" for step in job.spec.prepare):
            raise InputError("paddle-opt cannot convert for opencl_buffer", "Remove it; the device then converts.")
        if device.spec.kit or BINARY in job.files:
            for one in job.inputs:
                text_file(one)

    def accelerator(self, job: Job[Options], device: Device, facts: Facts | None) -> str | None:
        # A .nb with no NPU kernel never loads NNAdapter, so it needs none of the accelerator's files.
        idle = job.model.format == "nb" and "nnadapter" not in job.model.details["targets"]
        return None if idle else next(iter(npus_of(job, device, facts)), None)

    def build_target(self, job: Job[Options], device: Device, facts: Facts | None) -> str | None:
        if facts is None:
            return None
        backend = choose_backend(job, device, facts)
        return ",".join([*backend.npus, backend.cpu]) if backend.npus else backend.flag

    def probe(self, job: Job[Options], target: Target) -> Probe | None:
        return Probe(BINARY, "--help") if target.has(BINARY, job) else None

    def preflight(self, job: Job[Options], target: Target) -> list[str]:
        return check_model(job, choose_backend(job, target.device, target.facts))

    def bundle(self, job: Job[Options], target: Target) -> Bundle:
        backend = choose_backend(job, target.device, target.facts)
        return (benchmark_bundle if target.has(BINARY, job) else wheel_bundle)(job, target, backend)

    def measure(self, job: Job[Options], target: Target, launch: LaunchFiles) -> Measurement:
        if not target.has(BINARY, job):
            return read_wheel_launch(launch)
        backend = choose_backend(job, target.device, target.facts)
        measurement = read_launch(job, backend, launch)
        measurement.warnings += unapplied(job, backend, target.facts, profiled=bool(measurement.profile))
        return measurement

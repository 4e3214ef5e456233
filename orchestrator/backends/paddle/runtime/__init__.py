"""The `paddle-lite` runtime: the kit's `benchmark_bin`, or else the `paddlelite` wheel."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from orchestrator.backends.paddle.kits import BINARY
from orchestrator.backends.paddle.runtime.hardware import accelerator_of, check_model, choose_hardware
from orchestrator.backends.paddle.runtime.launch import benchmark_bundle, known_flags, text_file
from orchestrator.backends.paddle.runtime.options import Options
from orchestrator.backends.paddle.runtime.partition import (
    partition_variables,
    partition_warnings,
    partitioned_on_the_host,
)
from orchestrator.backends.paddle.runtime.reading import read_launch
from orchestrator.backends.paddle.runtime.threads import thread_warnings, without_undone_cores
from orchestrator.backends.paddle.runtime.wheel import read_wheel_launch, wheel_bundle
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.files import File
from orchestrator.errors import InputError
from orchestrator.runtimes.base import Binding, Job, Measurement, Question, Runtime, Target
from orchestrator.spec.inventory import Device


class PaddleLite(Runtime[Options]):
    name = "paddle-lite"
    options_type = Options
    formats = ("paddle", "nb")

    def check(self, job: Job[Options], device: Device) -> None:
        if job.options.backend == "opencl_buffer" and any(step.name == "paddle-opt" for step in job.spec.prepare):
            raise InputError("paddle-opt cannot convert for opencl_buffer", "Remove it; the device then converts.")
        if device.spec.kit or BINARY in job.files:
            for one in job.inputs:
                text_file(one)

    def ask(self, job: Job[Options], target: Target) -> Question | None:
        """Each release of the program has other flags."""
        return Question(f"exec ./{BINARY} --help", program=BINARY)

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        accelerator = accelerator_of(job, target.device, target.facts)
        files = target.files_for(job, accelerator)
        hardware = choose_hardware(job, target.device, target.facts)
        # The variables matter here only for the partition file, and that only for an NPU.
        env = {**target.device.kit.env, **target.device.spec.env, **job.spec.env} if hardware.npus else {}
        job = target.prepare(partitioned_on_the_host(job, env, files), hardware.opt_target)
        # It is chosen again, because a job that names no backend follows the kernels of the model that was built.
        hardware = choose_hardware(job, target.device, target.facts)
        if job.options.cpu_precision == "fp16" and hardware.cpu == "arm":
            job = replace(job, roundings=(*job.roundings, "fp16"))
        preflight = partial(check_model, job, hardware)
        if BINARY not in files:
            return Binding(job, wheel_bundle(job, target, hardware), read_wheel_launch, accelerator, preflight)
        program = entry.source if isinstance(entry := files[BINARY], File) else None
        job, unpinned = without_undone_cores(job, hardware)

        def read(launch: LaunchFiles) -> Measurement:
            measurement = read_launch(job, hardware, launch)
            measurement.warnings += unpinned + thread_warnings(job, hardware, target.facts, program, launch)
            measurement.warnings += partition_warnings(job, env, files)
            return measurement

        bundle = benchmark_bundle(job, target, hardware, known_flags(answer), files)
        bundle.env += partition_variables(env)
        return Binding(job, bundle, read, accelerator, preflight)

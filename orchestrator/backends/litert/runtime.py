"""The `litert` runtime: in the Python agent, or through the kit's `benchmark_model`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from orchestrator.backends.litert.agent import agent_bundle_for, python_for, read_agent
from orchestrator.backends.litert.ends import dequantize, dequantized, ends_of, quantized
from orchestrator.backends.litert.options import Options
from orchestrator.backends.litert.program.build import Build, program_in
from orchestrator.backends.litert.program.launch import program_bundle_for
from orchestrator.backends.litert.program.reading import read_program
from orchestrator.plugin import Binding, Job, LaunchFiles, Measurement, Question, Runtime, Target


class LiteRT(Runtime[Options]):
    name = "litert"
    options_type = Options
    formats = ("tflite",)

    def ask(self, job: Job[Options], target: Target) -> Question | None:
        program = program_in(target.files_for(job))
        return Question(f"exec ./{program} --help 2>&1", program=program) if program else None

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        program = program_in(target.files_for(job))
        python = python_for(job, target, in_kit=program is not None)
        job = target.prepare(job, None)
        fed = replace(job, inputs=list(map(quantized, job.inputs, ends_of(job.model)[0])))
        if program and not python.environment:
            build = Build.of(program, answer)
            bundle, read = program_bundle_for(fed, target, build), partial(read_program, job, build)
        else:
            bundle, read = agent_bundle_for(fed, target, python), partial(read_agent, job)
        binding = Binding(job, bundle, partial(_read, job, read), fed=fed.inputs)
        if job.options.dequantize:
            return replace(binding, restore=partial(dequantized, ends_of(job.model)[1]))
        return binding


def _read(job: Job[Options], read: Callable[[LaunchFiles], Measurement], launch: LaunchFiles) -> Measurement:
    measurement = read(launch)
    if job.options.gpu:
        measurement.precision = "fp16" if job.options.allows_fp16 else "float"
        if measurement.placement != "fallback":
            measurement.details["gpu_precision"] = "fp16" if job.options.allows_fp16 else "fp32"
    if job.options.dequantize:
        dequantize(measurement, ends_of(job.model)[1])
    return measurement

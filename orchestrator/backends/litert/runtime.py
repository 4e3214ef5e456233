"""The `litert` runtime."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from orchestrator.backends.litert.agent import agent_bundle_for, python_for, read_agent
from orchestrator.backends.litert.ends import dequantize, ends_of, quantized
from orchestrator.backends.litert.options import Options
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.runtimes.base import Binding, Job, Measurement, Runtime, Target


class LiteRT(Runtime[Options]):
    name = "litert"
    options_type = Options
    formats = ("tflite",)

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        python = python_for(job, target)
        job = target.prepare(job, None)
        if job.options.gpu and job.options.gpu_precision == "fp16":
            job = replace(job, roundings=(*job.roundings, "fp16"))
        fed = replace(job, inputs=list(map(quantized, job.inputs, ends_of(job.model)[0])))
        return Binding(job, agent_bundle_for(fed, target, python), partial(_read, job))


def _read(job: Job[Options], launch: LaunchFiles) -> Measurement:
    measurement = read_agent(job, launch)
    if job.options.dequantize:
        dequantize(measurement, ends_of(job.model)[1])
    return measurement

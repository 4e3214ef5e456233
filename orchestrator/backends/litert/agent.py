"""LiteRT in the Python agent: which Python it gets, and what its report says."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from orchestrator.backends.litert.ends import ends_of
from orchestrator.backends.litert.options import BUILT_IN_DELEGATES, PROFILE_RUNS, Options
from orchestrator.backends.litert.placement import Delegation, judge_placement, webgpu_delegation
from orchestrator.backends.tensorflow.tflite import TfliteFile
from orchestrator.plugin import (
    Bundle,
    Job,
    JobError,
    LaunchFiles,
    Layer,
    Measurement,
    NotApplicable,
    Sign,
    Target,
    Wanted,
    engine_bundle,
    first_sign,
    read_engine_report,
)

_OTHERWISE = "Or name a Python in the device's 'python', or add LiteRT's benchmark_model to its kit."
_BEYOND = "What orch can bring runs on the CPU only, so '{}' needs LiteRT's benchmark_model in a kit."
_SIGNS = [
    Sign(
        r"Warning: (Vulkan .* required)[\s\S]*Failed to initialize WebGPU environment",
        "missing-library",
        "the GPU's driver lacks what LiteRT needs: {0}",
        "Install a newer Vulkan driver on the device, or remove 'gpu'.",
    ),
    Sign(
        r"Failed to initialize WebGPU environment: (?:INTERNAL: )?(.*)",
        "missing-library",
        "LiteRT found no GPU that it can use: {0}",
        "Install the GPU's Vulkan driver and libvulkan.so.1 on the device, or remove 'gpu'.",
    ),
]


class Python(NamedTuple):
    """With neither, the agent runs in the device's own."""

    program: str | None = None
    environment: Path | None = None


class _Report(BaseModel):
    delegate_parts: int = 0
    xnnpack_parts: int | None = None
    cpu_operators: dict[str, int] | None = None
    profile: list[Layer] = []


def python_for(job: Job[Options], target: Target, *, in_kit: bool) -> Python:
    spec = target.device.spec
    is_bare = not (in_kit or spec.python or spec.portable_python)
    if spec.url.scheme == "local" and spec.provision == "auto" and is_bare:
        return Python(str(target.toolchain("litert")))
    beyond = _BEYOND.format("gpu") if job.options.gpu else _BEYOND.format("delegate") if job.options.delegate else ""
    return Python(environment=target.provision(Wanted("litert", _OTHERWISE, in_kit, beyond)))


def agent_bundle_for(job: Job[Options], target: Target, python: Python) -> Bundle:
    options = job.options
    if beyond := _beyond_python(options):
        fix = "Add LiteRT's benchmark_model to the device's kit, or change the job's options."
        raise NotApplicable("not-applicable", f"LiteRT's Python package {beyond}", fix)
    file = TfliteFile(job.model.path)
    graph = file.graph_of(options.signature)
    # LiteRT's newer interface knows a graph only by its signature.
    signature = options.signature or file.first_signature
    inputs, outputs = file.ends(signature)
    return engine_bundle(
        job,
        target,
        "litert",
        *python,
        graph=graph,
        signature=signature,
        signature_inputs=[end.info.name for end in inputs],
        signature_outputs=[end.info.name for end in outputs],
        output_names=[end.info.name for end in ends_of(job.model)[1]],
        stateful=job.model.details.get("stateful", False),
        delegate=options.delegate_name,
        profile_runs=PROFILE_RUNS if options.profile else 0,
    )


def _beyond_python(options: Options) -> str | None:
    if options.delegate in BUILT_IN_DELEGATES:
        return f"has no {options.delegate} delegate"
    if options.gpu and options.delegate_options:
        return "takes no 'delegate_options' for the GPU"
    return "can profile only the CPU" if options.profile and (options.gpu or options.delegate) else None


def read_agent(job: Job[Options], launch: LaunchFiles) -> Measurement:
    if launch.exit_status != 0 and (known := first_sign(_SIGNS, launch.stderr)):
        raise known
    measurement = read_engine_report(launch)
    try:
        report = _Report.model_validate(launch.envelope["report"])
    except ValidationError as error:
        problem = f"the agent's report is not valid: {error.errors()[0]['msg']}"
        raise JobError("incomplete-output", problem, f"See {launch.folder}.") from error
    measurement.profile = report.profile
    measurement.details["threads"] = job.options.threads
    if report.xnnpack_parts is not None:
        measurement.details["xnnpack"] = report.xnnpack_parts > 0
    if adapter := re.search(r"Selected adapter: (.*), arch=", launch.stderr):
        measurement.details["gpu"] = adapter[1]
    judge_placement(measurement, job.options, _delegation(job.options, report, launch.stderr))
    return measurement


def _delegation(options: Options, report: _Report, log: str) -> Delegation | None:
    if options.gpu:
        return webgpu_delegation(log)
    if report.cpu_operators is None:  # LiteRT shows the nodes of its first graph only.
        return None
    left = sum(report.cpu_operators.values()) + (report.xnnpack_parts or 0)
    reason = f"{options.delegate_name} took {report.delegate_parts} parts of the graph, and left {left} to the CPU"
    return Delegation(report.delegate_parts > 0, left == 0, reason, report.cpu_operators)

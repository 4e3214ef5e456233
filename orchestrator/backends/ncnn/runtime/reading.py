"""Where a launch ran and in what precision, from what ncnn said of the loaded model."""

from __future__ import annotations

from collections import Counter
from typing import Any

from orchestrator.backends.ncnn.runtime.options import Options
from orchestrator.plugin import (
    Job,
    LaunchFiles,
    Measurement,
    Placement,
    PlacementEvidence,
    Sign,
    first_sign,
    read_engine_report,
)

_SOFTWARE = 3  # This is ncnn's type for a Vulkan device that the CPU emulates.
# ncnn returns only a status, and prints the reason.
_SIGNS = [
    Sign(
        r"^layer (\S+) not exists or registered",
        "bad-model",
        "ncnn on the device has no layer {}",
        "Replace that operator, or use a build of ncnn that has it. orch cannot register custom layers.",
    ),
    Sign(
        r"^layer load_param \d+ (\S+) failed",
        "bad-model",
        "ncnn refuses the settings of layer {}",
        "Check its line in the .param file, or convert the model again.",
    ),
    Sign(
        r"^layer load_model \d+ (\S+) failed",
        "bad-model",
        "ncnn cannot read the weights of layer {}",
        "Check that the .bin file is whole, and was made with this .param file.",
    ),
]


def read_launch(job: Job[Options], launch: LaunchFiles) -> Measurement:
    if launch.exit_status and (failure := first_sign(_SIGNS, launch.stderr)):
        raise failure
    measurement = read_engine_report(launch)
    report = launch.envelope["report"]
    measurement.placement, measurement.evidence = judge_placement(job.options, report)
    measurement.precision = "fp16" if report["fp16"] else "float"
    floats = "fp16" if report["fp16"] else "fp32"
    measurement.details = {"precision": f"int8 and {floats}" if job.model.quantized else floats}
    measurement.details["threads"] = report["threads"]
    if job.options.power_mode:
        measurement.details |= {"power_mode": job.options.power_mode, "cores": report["cores"]}
    if report["gpu"]:
        measurement.details["gpu"] = report["gpu"]["name"]
    if report["threads"] < (job.options.threads or 1):
        causes = "ncnn has no OpenMP here, OMP_THREAD_LIMIT is set, or no layer of the model runs in parallel"
        measurement.warnings.append(f"only {report['threads']} of {job.options.threads} threads ran: {causes}")
    if job.options.fp16 and not report["fp16"]:
        measurement.warnings.append("fp16 was not applied: ncnn has no fp16 kernels for this model on this processor")
    return measurement


def judge_placement(options: Options, report: dict[str, Any]) -> tuple[Placement, PlacementEvidence]:
    gpu = report["gpu"]
    if not options.gpu:
        return "cpu", PlacementEvidence()
    if gpu is None:
        return "fallback", PlacementEvidence(reasons=["ncnn found no Vulkan device that it can use"])
    if gpu["type"] == _SOFTWARE:
        return "fallback", PlacementEvidence(reasons=[f"the Vulkan device, {gpu['name']}, is software on the CPU"])
    on_gpu = len(gpu["layers"])
    on_cpu = Counter(gpu["cpu_layers"])
    reason = f"{gpu['name']} ran {on_gpu} of {on_gpu + on_cpu.total()} layers"
    placement: Placement = "fallback" if not on_gpu else "partial" if on_cpu else "accelerator"
    return placement, PlacementEvidence(reasons=[reason], cpu_operators=dict(on_cpu))

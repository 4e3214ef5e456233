"""One launch of `benchmark_bin`, as a measurement."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from orchestrator.backends.paddle.formats.nb import Kernel, nb_kernels
from orchestrator.backends.paddle.runtime.failures import check_run, warnings_in
from orchestrator.backends.paddle.runtime.hardware import Hardware, unapplied
from orchestrator.backends.paddle.runtime.launch import CACHES, OPENCL_STAMP, TOPOLOGY
from orchestrator.backends.paddle.runtime.options import Options
from orchestrator.backends.paddle.runtime.outputs import read_outputs
from orchestrator.backends.paddle.runtime.placement import judge_opencl_device, judge_placement
from orchestrator.backends.paddle.runtime.profiles import layers_of, read_layer_values, read_tables
from orchestrator.backends.paddle.runtime.report import Printout, read_report
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import InputError
from orchestrator.runtimes.agent import measured_memory
from orchestrator.runtimes.base import Job, Measurement


def read_launch(job: Job[Options], hardware: Hardware, launch: LaunchFiles) -> Measurement:
    kernels = _kernels(job.model.path if job.model.format == "nb" else launch.folder / TOPOLOGY)
    measurement, report = read_run(
        launch.exit_status or 0, launch.stdout, launch.stderr, hardware.offload, kernels, job.model.operators
    )
    measurement.peak_memory_mb = measurement.peak_memory_mb or measured_memory(launch)
    if hardware.offload == "opencl":
        for cache in CACHES:
            measurement.launch_details[cache] = "cold" if (launch.folder / f"cold-{cache}").exists() else "warm"
    judge_opencl_device(measurement, launch.stderr, launch.text(OPENCL_STAMP))
    read_outputs(job, report, launch, measurement)
    measurement.warnings += unapplied(job, hardware, kernels, profiled=bool(measurement.profile))
    return measurement


def read_run(
    status: int,
    stdout: str,
    stderr: str,
    offload: str | None,
    kernels: list[Kernel] | None,
    operators: Iterable[str] = (),
) -> tuple[Measurement, Printout]:
    report = read_report(stdout)
    check_run(status, report, stdout, stderr, uses_npu=offload == "nnadapter", operators=operators)
    tables = read_tables(stderr)
    measurement = Measurement(
        latency=report.latency,
        peak_memory_mb=report.sections.get("memory_mb", {}).get("peak"),
        outputs=report.outputs,
        profile=layers_of(tables),
        layer_values=read_layer_values(stderr),
        details={**report.sections, **{name: table.rows for name, table in tables.items() if "concise" in name}},
        warnings=warnings_in(stderr),
    )
    measurement.placement, measurement.evidence = judge_placement(offload, stdout, stderr, kernels, measurement.profile)
    if version := report.sections.get("runtime", {}).get("benchmark_bin_version"):
        measurement.versions["paddle-lite"] = version
    top_k = report.sections.get("validation", {}).get("top_k", [])
    if top_k != sorted(top_k):
        measurement.warnings.append("this build's Top-K figures are average scores, not accuracies: use v2.11 or later")
    if measurement.layer_values:
        measurement.warnings.append("this is a precision-profile build, whose timings mean nothing")
    elif measurement.profile:
        measurement.warnings.append("this is a profile build, whose timings include the profiler's own work")
    return measurement, report


def _kernels(path: Path) -> list[Kernel] | None:
    with suppress(InputError, OSError):
        return nb_kernels(path)
    return None

"""One launch of `benchmark_bin`, as a measurement."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from orchestrator.backends.paddle.formats.nb import Kernel, nb_kernels
from orchestrator.backends.paddle.runtime.failures import check_run, warnings_in
from orchestrator.backends.paddle.runtime.hardware import Hardware
from orchestrator.backends.paddle.runtime.launch import CACHES, TOPOLOGY, output_files
from orchestrator.backends.paddle.runtime.options import Options
from orchestrator.backends.paddle.runtime.placement import judge_placement
from orchestrator.backends.paddle.runtime.profiles import layers_of, read_layer_values, read_tables
from orchestrator.backends.paddle.runtime.report import Printout, looks_like_integers, read_report
from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.errors import InputError
from orchestrator.lazy import Array, np
from orchestrator.models.model import TensorInfo
from orchestrator.results.types import Output
from orchestrator.runtimes.agent import measured_memory
from orchestrator.runtimes.base import Job, Measurement


def read_launch(job: Job[Options], hardware: Hardware, launch: LaunchFiles) -> Measurement:
    kernels = _kernels(job.model.path if job.model.format == "nb" else launch.folder / TOPOLOGY)
    measurement, report = read_run(launch.exit_status or 0, launch.stdout, launch.stderr, hardware.offload, kernels)
    measurement.peak_memory_mb = measurement.peak_memory_mb or measured_memory(launch)
    if hardware.offload == "opencl":
        for cache in CACHES:
            measurement.launch_details[cache] = "cold" if (launch.folder / f"cold-{cache}").exists() else "warm"
    declared = job.model.outputs if len(job.model.outputs or []) == len(report.outputs) else None
    files = dict(enumerate(output_files(job)))
    for index, output in enumerate(report.outputs):
        words = report.values.get(index) or _words(launch, files.get(index))
        measurement.tensors.append(_tensor(output, declared[index] if declared else TensorInfo(""), words, measurement))
    if job.options.config_path:
        measurement.tensors = []  # The outputs come from the validation set, so the job's reference does not apply.
    return measurement


def read_run(
    status: int, stdout: str, stderr: str, offload: str | None, kernels: list[Kernel] | None
) -> tuple[Measurement, Printout]:
    report = read_report(stdout)
    check_run(status, report, stdout, stderr, uses_npu=offload == "nnadapter")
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
    if measurement.layer_values:
        measurement.warnings.append("this is a precision-profile build, whose timings mean nothing")
    elif measurement.profile:
        measurement.warnings.append("this is a profile build, whose timings include the profiler's own work")
    return measurement, report


def _kernels(path: Path) -> list[Kernel] | None:
    with suppress(InputError, OSError):
        return nb_kernels(path)
    return None


def _words(launch: LaunchFiles, name: str | None) -> list[str]:
    """The values in an output file. One that the user named was collected, beside the launch's folder."""
    if name is None:
        return []
    path = launch.folder / Path(name).name if name.startswith(OUT) else launch.folder.parent / name
    return path.read_text(errors="replace").split() if path.is_file() else []


def _tensor(output: Output, declared: TensorInfo, words: list[str], measurement: Measurement) -> Array | None:
    """Completes `output` from the model, and returns its values if they can be trusted."""
    output.name = declared.name or None
    output.dtype = declared.dtype
    if declared.dtype not in (None, "float32") or (declared.dtype is None and looks_like_integers(output)):
        output.mean = output.std = None
        # A float output with no mean would be taken to hold NaN, so its type is left out.
        output.dtype = None if "float" in (declared.dtype or "") else declared.dtype
        measurement.warnings.append(f"output '{output.name}' is not float32, so benchmark_bin misreads its values")
        return None
    with suppress(ValueError), np.errstate(over="ignore"):
        return np.array(words, dtype="float32").reshape(output.shape)
    measurement.warnings.append(f"the values of output '{output.name}' did not come back")
    return None

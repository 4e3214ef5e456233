"""Getting the outputs' values out of `benchmark_bin`, which gives them only as text.

It builds all that text in memory, so a timed launch that printed large outputs would report their size as its peak.
"""

from __future__ import annotations

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.backends.paddle.runtime.options import Options
from orchestrator.backends.paddle.runtime.report import Printout, looks_like_integers, printed_values
from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.lazy import Array, np
from orchestrator.models.model import TensorInfo
from orchestrator.results.types import Output
from orchestrator.runtimes.base import Job, Measurement

UNTIMED_LOG = "outputs.log"

_FEW_VALUES = 20_000  # As text, so many take well under a megabyte.
_DIGITS = 6


def output_flags(job: Job[Options], known: set[str] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The flags that ask for the values: for the timed launches, or else for one untimed run."""
    files = {"output_data_path": ":".join(_output_files(job))}
    if job.options.output_data_path:
        return files, {}
    if job.options.config_path:  # The outputs come from the validation set, so the job's reference does not apply.
        return {}, {}
    if known is not None and "output_data_path" not in known:  # Before v2.13, printing them is the only way.
        return {}, {"show_output_elem": True}
    return (files, {}) if _count_of_values(job) <= _FEW_VALUES else ({}, files)


def _output_files(job: Job[Options]) -> list[str]:
    """Where the binary writes each output, from the job's folder."""
    own = [f"{OUT}/output-{index}.txt" for index in range(len(job.model.outputs or []))]
    named = job.options.output_data_path
    return [*named, *own[len(named) :]]


def _count_of_values(job: Job[Options]) -> float:
    """It is infinite if the model leaves more than the batch open."""
    batch = max((size for one in job.inputs for size in one.shape[:1]), default=1)
    return sum(
        math.prod(size if isinstance(size, int) else math.inf if axis else batch for axis, size in enumerate(shape))
        for shape in (info.shape or (1, None) for info in job.model.outputs or [])
    )


def read_outputs(job: Job[Options], report: Printout, launch: LaunchFiles, measurement: Measurement) -> None:
    """Completes the measurement's outputs from the model, and gives it their values where they can be trusted."""
    declared = job.model.outputs if len(job.model.outputs or []) == len(report.outputs) else None
    files = dict(enumerate(_output_files(job)))
    printed = printed_values(launch.text(UNTIMED_LOG)) or report.values
    for index, output in enumerate(report.outputs):
        words = _words(launch, files.get(index)) or printed.get(index, [])
        is_float32 = _describe(output, declared[index] if declared else TensorInfo(""))
        tensor = _tensor(output, words) if is_float32 else None
        measurement.tensors.append(tensor)
        if not is_float32:
            measurement.warnings.append(f"output '{output.name}' is not float32, so benchmark_bin misreads its values")
        elif tensor is None and launch.folder.name == "launch-1" and not job.options.config_path:
            measurement.warnings.append(f"the values of output '{output.name}' did not come back")
        elif tensor is not None:
            measurement.warnings += _too_fine(job, output, tensor)
    if job.options.config_path:
        measurement.tensors = []
        measurement.why_no_tensors = "the outputs are those of the validation set's images, not of the job's inputs"
    if job.options.show_output_elem:
        measurement.warnings.append("show_output_elem holds every value as text, which counts in the peak memory")


def _words(launch: LaunchFiles, name: str | None) -> list[str]:
    """The values in an output file. One that the user named was collected, beside the launch's folder."""
    if name is None:
        return []
    path = launch.folder / Path(name).name if name.startswith(OUT) else launch.folder.parent / name
    return path.read_text(errors="replace").split() if path.is_file() else []


def _describe(output: Output, declared: TensorInfo) -> bool:
    """Returns whether the output is float32, which is how the binary reads every one."""
    output.name = declared.name or None
    output.dtype = declared.dtype
    if declared.dtype == "float32" or (declared.dtype is None and not looks_like_integers(output)):
        return True
    output.mean = output.std = None
    # A float output with no mean would be taken to hold NaN, so its type is left out.
    output.dtype = None if "float" in (declared.dtype or "") else declared.dtype
    return False


def _tensor(output: Output, words: list[str]) -> Array | None:
    with suppress(ValueError), np.errstate(over="ignore"):
        return np.array(words, dtype="float32").reshape(output.shape)
    return None


def _too_fine(job: Job[Options], output: Output, tensor: Array) -> list[str]:
    limit = job.spec.check.max_error if job.spec.check else None
    if limit is None or not (largest := float(abs(tensor[np.isfinite(tensor)]).max(initial=0))):
        return []
    rounding = 5 * 10.0 ** (math.floor(math.log10(largest)) - _DIGITS)
    if limit >= rounding or math.isclose(limit, rounding):
        return []
    return [
        f"max_error {limit:g} is finer than the {_DIGITS} digits that benchmark_bin prints, which alone can put "
        f"output '{output.name}' off by {rounding:g}; raise it above that"
    ]

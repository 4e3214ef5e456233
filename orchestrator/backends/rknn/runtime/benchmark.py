"""`rknn_benchmark`, Rockchip's own program, for boards that have no Python."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.backends.rknn.runtime.logs import known_failure
from orchestrator.backends.rknn.runtime.options import Options
from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE, File
from orchestrator.errors import InputError, JobError, NotApplicable
from orchestrator.host.cache import cached
from orchestrator.lazy import Array, np
from orchestrator.models.data import tensors
from orchestrator.models.data.inputs import Input
from orchestrator.results.statistics import latency_of
from orchestrator.results.types import Output
from orchestrator.runtimes.agent import MODEL, measured_memory, program_bundle
from orchestrator.runtimes.base import Job, Measurement, Target
from orchestrator.runtimes.failures import process_failure

BENCHMARK = "rknn_benchmark"

_MODEL = f"{MODEL}/model.rknn"
_OWN_WARMUP = 5
_DTYPES = ("float32", "float16", "uint8", "int8", "int64")  # The program silently takes any other type for uint8.
_KEEP_OUTPUTS = f'[ "$ORCH_LAUNCH" = 1 ] && mv rt_output*.npy {OUT}/ 2>/dev/null'
_TENSOR = re.compile(r"^ *index=\d+, name=(.*), n_dims=\d+, dims=\[([\d, ]*)\].* fmt=(\w+), type=(\w+)", re.MULTILINE)
_COMPLAINT = re.compile(r"^.*(?:fail!|failed!|missing!|error!|run error).*", re.MULTILINE)
_CODES = {
    -2: "a timeout", -3: "no NPU", -4: "no memory", -5: "a bad parameter", -6: "a bad model", -7: "a bad context",
    -8: "a bad input", -9: "a bad output", -10: "a driver that does not match", -13: "a model for another chip",
}  # fmt: skip


@dataclass(frozen=True)
class BenchmarkLog:
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    warmups_ms: list[float]
    samples_ms: list[float]
    memory_bytes: dict[str, int]


def benchmark_bundle(job: Job[Options], target: Target, core_masks: list[int]) -> Bundle:
    _require_support(job, core_masks)
    inputs = {_input_file(index): File(_npy_file(one)) for index, one in enumerate(job.inputs)}
    argv = benchmark_argv(job, _extra_warmup(job) + job.spec.repeats, core_masks[0])
    return program_bundle(target, argv, {_MODEL: File(job.model.path), **inputs}, after=[_KEEP_OUTPUTS])


def benchmark_argv(job: Job[Options], loops: int, core_mask: int) -> list[str]:
    """The mask is always given, because the program's own default is core 0."""
    inputs = "#".join(map(_input_file, range(len(job.inputs))))
    return [f"./{BENCHMARK}", _MODEL, inputs, str(loops), str(core_mask)]


def _input_file(index: int) -> str:
    return f"{PRIVATE}/input-{index}.npy"


def _require_support(job: Job[Options], core_masks: list[int]) -> None:
    shapes = [list(one.shape) for one in job.inputs]
    if len(core_masks) > 1:
        problem = "runs only one context"
    elif any(len(shape) > 4 for shape in shapes):  # It would write past the end of its array of four sizes.
        problem = "cannot feed an input of more than 4 dimensions"
    elif shapes != (first := job.model.details.get("dynamic_shapes", [shapes])[0]):
        problem = f"runs a dynamic model only at its largest shapes, {first}"
    else:
        return
    raise NotApplicable("not-applicable", f"{BENCHMARK} {problem}", "Run the job without that kit, for RKNNLite.")


def _extra_warmup(job: Job[Options]) -> int:
    """Timed runs that orch leaves out."""
    return max(job.spec.warmup - _OWN_WARMUP, 0)


def _npy_file(one: Input) -> Path:
    if one.dtype not in _DTYPES:
        fix = f"Use one of {', '.join(_DTYPES)}, or run the job without that kit."
        raise NotApplicable("not-applicable", f"{BENCHMARK} cannot feed {one.dtype}", fix)

    def write(folder: Path) -> None:
        np.save(folder / "input.npy", np.array(one.array(), order="C"))

    return cached("inputs", f"{one.key}-npy", write) / "input.npy"


def read_report(stdout: str) -> BenchmarkLog:
    before, _, timed = stdout.partition("Begin perf")
    inputs, _, outputs = before.partition("output tensors:")
    memory = {name: int(size) for name, size in re.findall(r"total (\w+)(?: used)? size: (\d{1,18})", before)}
    return BenchmarkLog(_tensors(inputs), _tensors(outputs), _times(before), _times(timed), memory)


def _tensors(text: str) -> list[dict[str, Any]]:
    return [
        {"name": name, "shape": list(map(int, re.findall(r"\d{1,18}", dims))), "layout": layout, "type": kind}
        for name, dims, layout, kind in _TENSOR.findall(text)
    ]


def _times(text: str) -> list[float]:
    return list(map(float, re.findall(r"Elapse Time = (\d{1,9}\.\d+)ms", text)))


def read_benchmark(job: Job[Options], launch: LaunchFiles) -> Measurement:
    # It ends with status 0 after most failures.
    if launch.exit_status != 0 or _complaint(launch.stdout):
        raise _failure(launch)
    report = read_report(launch.stdout)
    samples = report.samples_ms[_extra_warmup(job) :]
    if len(samples) != job.spec.repeats:
        problem = f"{BENCHMARK} timed {len(samples)} of {job.spec.repeats} inferences"
        raise JobError("incomplete-output", problem, f"Use the one from SDK 1.5 or later, and see {launch.folder}.")
    measurement = Measurement(
        latency=latency_of(samples, init=None, first=next(iter(report.warmups_ms), None)),
        samples_ms=samples,
        peak_memory_mb=measured_memory(launch),
        details={"inputs": report.inputs, "outputs": report.outputs, "memory_bytes": report.memory_bytes},
    )
    for index, declared in enumerate(report.outputs):
        name, shape = declared["name"], declared["shape"]
        array = _read_output(launch.folder / f"rt_output{index}.npy")
        blank = Output(name=name, shape=shape, count=math.prod(shape))
        measurement.outputs.append(blank if array is None else tensors.summarise(name, array))
        measurement.tensors.append(array)
    return measurement


def _read_output(path: Path) -> Array | None:
    if not path.is_file():
        return None
    try:
        array = np.array(tensors.read_npy(path))
    except InputError as error:
        problem = f"{path.name} did not come back whole"
        raise JobError("incomplete-output", problem, "Check the device's free space.") from error
    return array


def _complaint(stdout: str) -> re.Match[str] | None:
    """The model's custom string is printed too, and may hold any words."""
    return _COMPLAINT.search(re.sub("custom string:.*", "", stdout))


def _failure(launch: LaunchFiles) -> JobError:
    if known := known_failure(launch.stdout + launch.stderr):
        return known
    if not (complaint := _complaint(launch.stdout)):
        return process_failure(launch, BENCHMARK)
    said = complaint[0].strip()
    code = re.search(r"-\d{1,9}$", said)
    meaning = f", which means {_CODES[int(code[0])]}" if code and int(code[0]) in _CODES else ""
    fix = f"Check that the inputs suit the model, and see {launch.folder}."
    return JobError("crashed", f"{BENCHMARK} said '{said}'{meaning}", fix)

"""`onnxruntime_perf_test`, ONNX Runtime's own benchmark, for devices that have no Python."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from orchestrator.backends.onnx.runtime.options import Options
from orchestrator.backends.onnx.runtime.profile import CPU
from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import File
from orchestrator.errors import JobError, NotApplicable
from orchestrator.host.cache import cached, key_of
from orchestrator.models.data.inputs import Input
from orchestrator.results.statistics import latency_of
from orchestrator.runtimes.agent import MODEL, model_files, program_bundle
from orchestrator.runtimes.base import Job, Measurement, Target
from orchestrator.runtimes.failures import Sign, first_sign, process_failure
from orchestrator.runtimes.text import number

PERF_TEST = "onnxruntime_perf_test"
SAMPLES = "samples.csv"

_LEVELS = {"none": "0", "basic": "1", "extended": "2", "all": "99"}
_SIGNS = [
    Sign(
        r"(\w+) is not supported in this build",
        "unsupported-option",
        "this build lacks {0}",
        "Build it with that provider.",
    ),
    Sign(
        r"(Load model from .* failed.*|Could not find an implementation.*)",
        "bad-model",
        "{0}",
        "Check the model, and that this build supports its opset.",
    ),
    Sign(
        r"Run failed:\s*(.*)",
        "crashed",
        "inference failed: {0}",
        "Check that the inputs' shapes and values suit the model.",
    ),
]
# A label's pattern, its name in a result, and the factor to that name's unit.
_FIGURES = [
    ("Session creation time cost", "init_ms", 1000),
    ("First inference time cost", "first_ms", 1),
    ("Total inference requests", "runs", 1),
    ("Average inference time cost(?: total)?", "avg_ms", 1),
    ("Avg CPU usage", "cpu_percent", 1),
    ("Peak working set size", "peak_bytes", 1),
    *((f"{label} Latency", f"{label.lower()}_ms", 1000) for label in ("Min", "Max", "P50", "P90", "P99")),
]


def perf_test_bundle(job: Job[Options], target: Target) -> Bundle:
    files = model_files(job.model)
    model = f"{MODEL}/orch-model.onnx"  # The program goes by the extension.
    files[model] = files.pop(next(iter(files)))
    if any("/" in name for name in job.model.files):  # The program would take a subfolder for a set of inputs.
        raise _cannot("read weights from a subfolder")
    files |= {f"{MODEL}/test_data_set_0/input_{index}.pb": File(_proto(one)) for index, one in enumerate(job.inputs)}
    argv = [f"./{PERF_TEST}", "-m", "times", *_flags(job.options)]
    after = []
    if runs := job.options.profile_runs:  # Profiling slows a session down, so it gets a process of its own.
        profile = shlex.join([*argv, "-r", str(runs), "-p", f"{OUT}/profile", model])
        after = [
            f'[ "$ORCH_LAUNCH" = 1 ] && {profile} >{OUT}/profile.log 2>&1 && mv {OUT}/profile_*.json {OUT}/profile.json'
        ]
    timed = [*argv, "-r", str(_extra_warmup(job) + job.spec.repeats), "-s", model, f"{OUT}/{SAMPLES}"]
    return program_bundle(target, timed, files, after=after)


def _extra_warmup(job: Job[Options]) -> int:
    """The program warms up exactly once. The rest are timed runs that orch leaves out."""
    return max(job.spec.warmup - 1, 0)


def _flags(options: Options) -> list[str]:
    providers = [name for name in options.providers if name != CPU] or [CPU]
    if len(providers) > 1 or options.io_binding:
        raise _cannot("use several providers" if len(providers) > 1 else "apply io_binding")
    flags = ["-e", providers[0].removesuffix("ExecutionProvider").lower(), "-o", _LEVELS[options.optimization]]
    if options.threads:
        flags += ["-x", str(options.threads)]
    if (options.inter_op_threads or 0) > 1:
        flags += ["-P", "-y", str(options.inter_op_threads)]
    settings = options.provider_options.get(providers[0], {})
    # NNAPI's settings are bare words.
    words = [
        key if "_FLAG_" in key else f"{key}|{value}"
        for key, value in settings.items()
        if "_FLAG_" not in key or value == "true"
    ]
    return [*flags, "-i", " ".join(words)] if words else flags


def _cannot(what: str) -> NotApplicable:
    return NotApplicable("not-applicable", f"{PERF_TEST} cannot {what}", "Change the job, or run it without that kit.")


def _proto(one: Input) -> Path:
    def write(folder: Path) -> None:
        from onnx import numpy_helper

        array = one.array().astype(object) if one.dtype == "string" else one.array()
        (folder / "input.pb").write_bytes(numpy_helper.from_array(array, one.name).SerializeToString())

    return cached("inputs", key_of(one.key, one.name, "pb"), write) / "input.pb"


def read_summary(stdout: str) -> dict[str, float]:
    """The program's own figures. Old builds print fewer."""
    found = {}
    for label, name, factor in _FIGURES:
        match = re.search(rf"^{label}: *(\S+)", stdout, re.MULTILINE)
        if match and (value := number(match[1])) is not None:
            found[name] = value * factor
    return found


def read_perf_test(job: Job[Options], launch: LaunchFiles) -> Measurement:
    if launch.exit_status != 0:
        raise first_sign(_SIGNS, launch.stderr + launch.stdout) or process_failure(launch, PERF_TEST)
    summary = read_summary(launch.stdout)
    # The CPU's load is -1 if the loop ended within one tick of the clock.
    seconds = map(number, re.findall(r"^.*,([^,\s]+),\d+,-?\d+,\d+\s*$", launch.text(SAMPLES), re.MULTILINE))
    samples = [value * 1000 for value in seconds if value is not None][_extra_warmup(job) :]
    if len(samples) != job.spec.repeats:
        problem = f"{PERF_TEST} recorded {len(samples)} of {job.spec.repeats} inferences"
        raise JobError("incomplete-output", problem, f"See the logs in {launch.folder}.")
    peak = summary.get("peak_bytes")
    return Measurement(
        latency=latency_of(samples, init=summary.get("init_ms"), first=summary.get("first_ms")),
        samples_ms=samples,
        peak_memory_mb=peak / (1 << 20) if peak else None,
        details={"perf_test": summary},
    )

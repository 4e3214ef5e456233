"""`onnxruntime_perf_test`, ONNX Runtime's own benchmark, for devices that have no Python."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from orchestrator.backends.onnx.runtime.options import Options
from orchestrator.backends.onnx.runtime.placement import CPU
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
_WITHOUT_A_FLAG = ("CANNExecutionProvider", "RknpuExecutionProvider")  # No release's `-e` takes these.
_SIGNS = [
    Sign(
        r"(?:invalid option --|Unknown command line flag) '?(\w)",
        "unsupported-option",
        f"this build of {PERF_TEST} has no -{{0}}",
        "Build a later release: 'session_config' needs its -C, and 'custom_op_libraries' its -R.",
    ),
    Sign(
        r"\b(\w+) is not supported in this build",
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
    model = f"{MODEL}/orch-model.{job.model.format}"  # The program goes by the extension.
    files[model] = files.pop(next(iter(files)))
    if any("/" in name for name in job.model.files):  # The program would take a subfolder for a set of inputs.
        raise _cannot("read weights from a subfolder")
    for index, one in enumerate(job.inputs):  # They are copies, because old builds pass over links.
        files[f"{MODEL}/test_data_set_0/input_{index}.pb"] = File(_proto(one), copy=True)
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


def _provider(options: Options) -> str:
    providers = [name for name in options.providers if name != CPU] or [CPU]
    if len(providers) > 1:
        raise _cannot("use several providers")
    if providers[0] in _WITHOUT_A_FLAG:
        raise _cannot(f"use {providers[0]}")
    return providers[0]


def _flags(options: Options) -> list[str]:
    provider = _provider(options)
    if options.io_binding:
        raise _cannot("apply io_binding")
    if len(options.library_names) > 1:
        raise _cannot("load several libraries of custom operators")
    flags = ["-e", provider.removesuffix("ExecutionProvider").lower(), "-o", _LEVELS[options.optimization]]
    if options.threads:
        flags += ["-x", str(options.threads)]
    if (options.inter_op_threads or 0) > 1:
        flags += ["-P", "-y", str(options.inter_op_threads)]
    if words := _words(options.provider_options.get(provider, {})):
        flags += ["-i", words]
    if words := _words(options.session_config):
        flags += ["-C", words]
    if options.library_names:
        flags += ["-R", f"./{options.library_names[0]}"]
    return flags


def _words(settings: dict[str, str]) -> str:
    """The program splits this text at spaces, and each word at its first bar. NNAPI's settings are bare words."""
    words = []
    for key, value in settings.items():
        if not re.fullmatch(r"[^\s|]+", key) or re.search(r"\s", value):
            raise _cannot(f"take the setting '{key}: {value}', because it splits settings at spaces and bars")
        if "_FLAG_" not in key:
            words.append(f"{key}|{value}")
        elif value.lower() in ("true", "1"):
            words.append(key)
    return " ".join(words)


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
        if match and (value := number(match[1])) is not None and value >= 0:  # It prints -1 for what it cannot tell.
            found[name] = value * factor
    return found


def _failure(job: Job[Options], launch: LaunchFiles) -> JobError:
    said = launch.stderr + launch.stdout
    if known := first_sign(_SIGNS, said):
        return known
    # For a provider that it has never heard of, or has dropped, it only points to its usage.
    if re.search(r"perf_test (--help|\[options)", said):
        problem = f"this build of {PERF_TEST} does not take {shlex.join(_flags(job.options))}"
        return JobError("unsupported-option", problem, "See its --help for the providers that it has.")
    return process_failure(launch, PERF_TEST)


def read_perf_test(job: Job[Options], launch: LaunchFiles) -> Measurement:
    if launch.exit_status != 0:
        raise _failure(job, launch)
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

"""A job as `benchmark_model`'s flags and files."""

from __future__ import annotations

import re
import shlex
from typing import Any

from orchestrator.backends.litert.options import BUILT_IN_DELEGATES, PROFILE_RUNS, Options
from orchestrator.backends.litert.program.build import Build
from orchestrator.backends.tensorflow.tflite import TfliteFile
from orchestrator.plugin import Bundle, Input, Job, JobError, NotApplicable, Target
from orchestrator.plugin.program import MODEL, OUT, PRIVATE, File, Inline, Tree, program_bundle

OUTPUTS = "outputs.bin"
PROFILE_LOG = "profile.log"

Flags = dict[str, Any]

_GRAPH = f"{MODEL}/model.tflite"  # The program reads a colon in a path as part of a file descriptor's address.
# A thread wakes this often to read the memory, and once more at the end.
_MEMORY_INTERVAL_MS = 250
_BUILT_IN_FLAGS: dict[str, Flags] = {
    "nnapi": {"disable_nnapi_cpu": True},  # Otherwise NNAPI's own CPU code would pass for an accelerator.
    "npu": {"dispatch_library_path": ".", "compiler_plugin_library_path": "."},
}


def program_bundle_for(job: Job[Options], target: Target, build: Build) -> Bundle:
    files: Tree = {_GRAPH: File(job.model.path)}
    flags: Flags = {"graph": _GRAPH, "num_threads": job.options.threads, **_signature(job)}
    if is_fed(job, build):
        files |= {_input_path(index): _input_file(one) for index, one in enumerate(job.inputs)}
        flags |= _input_flags(job)
    else:
        _require_declared_shapes(job, build)
    flags |= _hardware(job.options, build, target.files_for(job))
    timed = _runs(job.spec.warmup, job.spec.repeats, job.spec.timeout) | _reports(build)
    if taken := sorted(_settings(job.options).keys() & {*flags, *timed}):
        raise JobError("unsupported-option", f"orch sets --{taken[0]} itself", "Remove it from 'delegate_options'.")
    flags |= _settings(job.options)

    after = []
    if job.options.profile:  # Profiling slows each inference, so it gets a process of its own.
        switch = "use_profiler" if build.is_compiled_model else "enable_op_profiling"
        profile = _argv(build, flags | _runs(1, PROFILE_RUNS, job.spec.timeout) | {switch: True})
        after = [f'[ "$ORCH_LAUNCH" = 1 ] && {shlex.join(profile)} >{OUT}/{PROFILE_LOG} 2>&1']
    # The outputs are the same in every launch, and may be large.
    after.append(f'[ "$ORCH_LAUNCH" = 1 ] || rm -f {OUT}/{OUTPUTS}')
    return program_bundle(target, _argv(build, flags | timed), files, after=after)


def is_fed(job: Job[Options], build: Build) -> bool:
    """Otherwise the program makes up its inputs. It takes a lone scalar's empty shape for no shape at all."""
    return not build.is_compiled_model and [list(one.shape) for one in job.inputs] not in ([], [[]])


def _argv(build: Build, flags: Flags) -> list[str]:
    """The program only warns of a flag that it lacks, and would time something other than the job."""
    if lacking := [flag for flag in flags if not build.takes(flag)]:
        raise lacks(build, lacking[0])
    words = {flag: str(value).lower() if isinstance(value, bool) else value for flag, value in flags.items()}
    return [f"./{build.name}", *(f"--{flag}={word}" for flag, word in words.items())]


def lacks(build: Build, flag: str) -> JobError:
    fix = "Check the option against the program's --help, or put another build in the kit."
    if flag == "use_npu":
        fix = "That needs LiteRT 2's program, from litert/tools. For this one, name the NPU's delegate library."
    elif build.is_compiled_model and flag in ("use_xnnpack", "use_nnapi", "use_hexagon", "external_delegate_path"):
        fix = "That needs the interpreter's program, from tflite/tools/benchmark. This one has 'delegate: npu'."
    return JobError("unsupported-option", f"this build of {build.name} has no --{flag}", fix)


def _runs(warmup: int, repeats: int, timeout: float) -> Flags:
    """Left alone, the program runs by the clock as well as by the count."""
    return {"warmup_runs": warmup, "warmup_min_secs": 0, "num_runs": repeats, "min_secs": 0, "max_secs": timeout}


def _reports(build: Build) -> Flags:
    """The job can do without those that a build lacks."""
    wanted = {
        "report_peak_memory_footprint": True,
        "memory_footprint_check_interval_ms": _MEMORY_INTERVAL_MS,
        "output_filepath": f"{OUT}/{OUTPUTS}",
        "print_postinvoke_state": True,
    }
    return {flag: value for flag, value in wanted.items() if build.takes(flag)}


def _signature(job: Job[Options]) -> Flags:
    """The program refuses to choose among several."""
    file = TfliteFile(job.model.path)
    if len(file.signatures) < 2 and file.graph_of(job.options.signature) == 0:
        return {}
    return {"signature_to_run_for": job.options.signature or file.first_signature or ""}


def _input_path(index: int) -> str:
    return f"{PRIVATE}/input-{index}.bin"


def _input_file(one: Input) -> File | Inline:
    if one.dtype == "string":
        return Inline(b"".join(str(text).encode() + b"\0" for text in one.array().flat))
    return File(one.raw_file())


def _input_flags(job: Job[Options]) -> Flags:
    """The program matches inputs by position, so these names stand in for real ones, which may hold its separators."""
    names = [f"input-{index}" for index in range(len(job.inputs))]
    return {
        "input_layer": ",".join(names),
        "input_layer_shape": ":".join(",".join(map(str, one.shape)) for one in job.inputs),
        "input_layer_value_files": ",".join(f"{name}:{_input_path(index)}" for index, name in enumerate(names)),
    }


def _require_declared_shapes(job: Job[Options], build: Build) -> None:
    for one, end in zip(job.inputs, TfliteFile(job.model.path).ends(job.options.signature)[0], strict=True):
        if tuple(one.shape) != end.stored_shape:
            problem = f"this {build.name} cannot resize '{one.name}' from {list(end.stored_shape)} to {list(one.shape)}"
            fix = "Convert the model at that shape, or use the interpreter's program, from tflite/tools/benchmark."
            raise NotApplicable("not-applicable", problem, fix)


def _hardware(options: Options, build: Build, beside: Tree) -> Flags:
    flags: Flags = {}
    if options.gpu:
        flags = {"use_gpu": True, **_gpu_precision(options.allows_fp16, build)}
    elif options.delegate in BUILT_IN_DELEGATES:
        flags = {f"use_{options.delegate}": True, **_BUILT_IN_FLAGS.get(str(options.delegate), {})}
    elif name := options.delegate_name:
        flags = {"external_delegate_path": f"./{name}" if name in beside else name}
        if options.delegate_options:
            flags["external_delegate_options"] = _joined(options.delegate_options, build)
    # Delegates apply in the order of their flags, so XNNPACK comes last and takes only what is left.
    if not (build.is_compiled_model and options.xnnpack):
        flags["use_xnnpack"] = options.xnnpack
    return flags


def _gpu_precision(fp16: bool, build: Build) -> Flags:
    if not build.is_compiled_model:
        return {"gpu_precision_loss_allowed": fp16}
    return {"gpu-precision": "fp16" if fp16 else "fp32"} if build.takes("gpu-precision") else {"allow_fp16": fp16}


def _settings(options: Options) -> Flags:
    """The settings of a delegate that is part of the program are its flags."""
    return {**options.delegate_options} if options.gpu or options.delegate in BUILT_IN_DELEGATES else {}


def _joined(settings: dict[str, str], build: Build) -> str:
    for key, value in settings.items():
        if not all(re.fullmatch(r"[^:;]+", text) for text in (key, value)):
            problem = f"{build.name} would drop the setting '{key}: {value}'"
            raise JobError("unsupported-option", problem, "Give it a value, with no colon or semicolon.")
    return ";".join(f"{key}:{value}" for key, value in settings.items())

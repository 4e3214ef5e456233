"""One launch of `benchmark_model`, as a measurement."""

from __future__ import annotations

import math
import re
from pathlib import Path

from orchestrator.backends.litert.ends import ends_of
from orchestrator.backends.litert.options import BUILT_IN_DELEGATES, Options
from orchestrator.backends.litert.placement import judge_placement
from orchestrator.backends.litert.program.build import Build
from orchestrator.backends.litert.program.delegation import applied_delegation, compiled_delegation, share_of
from orchestrator.backends.litert.program.launch import OUTPUTS, PROFILE_LOG, is_fed, lacks
from orchestrator.backends.litert.program.printout import (
    GraphState,
    read_peak_memory,
    read_profile,
    read_state,
    read_timing,
)
from orchestrator.backends.tensorflow.tflite import End, TfliteFile
from orchestrator.plugin import Job, JobError, LaunchFiles, Measurement, Sign, first_sign, np, summarise
from orchestrator.plugin.program import Output, last_words, measured_memory, process_failure, quoting

_NEWER = "Put a newer benchmark_model in the kit, or convert the model without that operator."
_SIGNS = [
    Sign(
        r"Failed to parse flag '([\w-]+)'", "unsupported-option", "--{0} has a bad value", "See the program's --help."
    ),
    Sign(r"Encountered unresolved custom op: (\S+?)\.?$", "bad-model", "this build has no operator {0}", _NEWER),
    Sign(r"Didn't find op for builtin opcode ('\w+' version '\d+')", "bad-model", "this build lacks {0}", _NEWER),
    Sign(
        r"Select TensorFlow op\(s\), included in the given model, is\(are\) not supported",
        "bad-model",
        "the model needs Flex operators",
        "Put benchmark_model_plus_flex in the kit instead.",
    ),
]
# The program's last words name only the step that failed. LiteRT gives the reason just before them.
_STEPS = [
    Sign(
        r"Failed to apply \w+ delegate", "unsupported-option", "", "Check that the delegate suits the device and model."
    ),
    Sign(r"Failed to (?:load|compile) model|Failed to initialize the interpreter", "bad-model", "", _NEWER),
    Sign(r"Failed to allocate tensors", "bad-model", "", "Check that the inputs' shapes suit the model."),
]


def read_program(job: Job[Options], build: Build, launch: LaunchFiles) -> Measurement:
    log = f"{launch.stdout}\n{launch.stderr}"
    _require_success(job.options, build, launch, log)
    timing = read_timing(launch.stdout)
    if timing is None or timing.runs != job.spec.repeats:
        problem = f"{build.name} reported {timing.runs if timing else 0} of {job.spec.repeats} inferences"
        raise JobError("incomplete-output", problem, f"See the logs in {launch.folder}.")
    measurement = Measurement(
        latency=timing.latency,
        peak_memory_mb=read_peak_memory(log) or measured_memory(launch),
        details={"threads": job.options.threads},
        launch_details=dict(timing.spread_ms),
    )
    graph = TfliteFile(job.model.path).graph_of(job.options.signature)
    state = read_state(launch.stdout, graph)
    if build.is_compiled_model:
        judge_placement(measurement, job.options, compiled_delegation(job.options, log, graph))
    else:
        measurement.details["xnnpack"] = share_of("XNNPACK", log) in ("completely", "partially")
        judge_placement(measurement, job.options, applied_delegation(job.options, log, state.undelegated))
    _read_outputs(job, build, state, launch.folder / OUTPUTS, measurement)
    if (launch.folder / PROFILE_LOG).exists():
        measurement.profile = read_profile(launch.text(PROFILE_LOG))
        if not measurement.profile:
            measurement.warnings.append(quoting("there is no profile", last_words(launch.text(PROFILE_LOG))))
    return measurement


def _require_success(options: Options, build: Build, launch: LaunchFiles, log: str) -> None:
    if launch.exit_status != 0:
        if known := first_sign(_SIGNS, log):
            raise known
        for step in _STEPS:
            if failed := re.search(step.pattern, launch.stderr):
                reason = last_words(launch.stderr[: failed.start()].rpartition("\n")[0])
                raise JobError(step.code, quoting(failed[0], reason), step.fix)
        raise process_failure(launch, build.name)
    # In both of these cases the program carries on, and times something other than the job.
    if ignored := re.search(r"Unconsumed cmdline flags: --([\w-]+)", log):
        raise lacks(build, ignored[1])
    if options.delegate and options.delegate not in BUILT_IN_DELEGATES and "EXTERNAL delegate" not in log:
        unloaded = re.search(r"Unable to load external delegate from : \S+ \((.*)\)", log)
        fix = "Check 'delegate_options', and that the library is in the kit and was built for this device."
        problem = quoting(f"cannot load the delegate {options.delegate_name}", unloaded[1] if unloaded else "")
        raise JobError("missing-library", problem, fix)


def _read_outputs(job: Job[Options], build: Build, state: GraphState, file: Path, measurement: Measurement) -> None:
    """The file holds the outputs' bytes one after another, and nothing else."""
    ends = ends_of(job.model)[1]
    shapes = [state.shapes.get(end.slot, end.stored_shape) for end in ends]
    if why := _why_no_values(job, build, ends, shapes, file):
        measurement.why_no_tensors = why
        # An output with a dtype and no mean would be taken to hold NaN.
        measurement.outputs = [
            Output(name=end.info.name, shape=list(shape), count=math.prod(shape))
            for end, shape in zip(ends, shapes, strict=True)
        ]
        return
    with file.open("rb") as stream:
        for end, shape in zip(ends, shapes, strict=True):
            array = np.frombuffer(stream.read(_size(end, shape)), str(end.info.dtype)).reshape(shape)
            measurement.tensors.append(array)
            measurement.outputs.append(summarise(end.info.name, array))


def _why_no_values(job: Job[Options], build: Build, ends: list[End], shapes: list[tuple[int, ...]], file: Path) -> str:
    if not is_fed(job, build):
        return f"this {build.name} makes up its own inputs"
    if not file.is_file():
        return f"this {build.name} saved no outputs; that needs a build with --output_filepath"
    if job.model.details.get("stateful"):
        return f"the model has state, and {build.name} gives only the last inference's outputs"
    if odd := [end for end in ends if not re.fullmatch(r"bool|u?int(8|16|32|64)|float\d\d", str(end.info.dtype))]:
        return f"orch cannot read an output of type {odd[0].info.dtype} from {build.name}"
    expected = sum(map(_size, ends, shapes))
    if file.stat().st_size != expected:
        return f"{build.name} saved {file.stat().st_size} bytes of outputs, where their shapes call for {expected}"
    return ""


def _size(end: End, shape: tuple[int, ...]) -> int:
    return math.prod(shape) * int(np.dtype(str(end.info.dtype)).itemsize)

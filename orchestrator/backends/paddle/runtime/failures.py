"""Why Paddle Lite failed: the code, the real culprit and a fix."""

from __future__ import annotations

import re
from collections.abc import Iterable

from orchestrator.backends.paddle.runtime.partition import refusal
from orchestrator.backends.paddle.runtime.report import Printout
from orchestrator.errors import JobError
from orchestrator.runtimes.failures import Sign, exit_failure, first_sign, last_words, loader_failure, quoting

_SHAPES = "Check the number, order and shapes of the inputs against the model's."
_AGAIN = "Export the model again; convert a .nb with the same Paddle Lite version as the binary."
_WITH_LOGS = "A build with --with_profile=ON has logs, and says why."

_NEWER = "Remove it, or use a newer build."
_RECONVERT = "Give the source model instead, or convert it for this device."

# In order of precedence.
_SIGNS = [
    Sign(
        "Failed to load the NNAdapter library", "missing-library", "libnnadapter.so did not load", "Add it to the kit."
    ),
    Sign(r"unknown command line flag '(\w+)'", "unsupported-option", "the binary has no --{0}", _NEWER),
    Sign("ERROR: (illegal value .*)", "unsupported-option", "{0}", "Correct the option."),
    Sign(r"Wrong target '(\w+)'", "unsupported-option", "this build does not know the target '{0}'", _NEWER),
    Sign(r"unsupport nnadapter device: (\w+)", "unsupported-option", "the binary refuses the device '{0}'", _NEWER),
    Sign(
        "No device specified|nnadapter is null", "bad-model", "the model needs an NPU, and none was named", _RECONVERT
    ),
    Sign(
        "Failed to open device|No device found",
        "no-accelerator",
        "the NPU would not open",
        "Check the NPU's driver, and whether it needs root (`adb root`).",
    ),
    Sign("opencl_valid:0", "no-accelerator", "the device has no usable OpenCL GPU", "Use a CPU backend."),
    Sign(
        r"unsupported ops are: (.*?)\.?$",
        "bad-model",
        "Paddle Lite does not support {0}",
        "Replace those operators, or use a newer build.",
    ),
    Sign(r"kernel for '(\w+)' is not supported", "bad-model", "the binary has no kernel for {0}", _RECONVERT),
    Sign(r"Mode file\[.*\] not exist|model file '.*' is not existed", "bad-model", "the model is not there", _AGAIN),
    Sign(r"cannot be recognized|Failed to read \d+ bytes|idx >= blocks", "bad-model", "the model is damaged", _AGAIN),
    Sign(r"The network has (\d+) inputs", "bad-model", "the model has {0} inputs, and more were given", _SHAPES),
    Sign("Check failed: op_->CheckShape", "bad-model", "an operator refused the shape of its input", _SHAPES),
    Sign(r"Cann't mkdir (\S+)", "crashed", "this precision build cannot create {0}", "Make its parent writable."),
    # At level W the same words are part of every start without a cache.
    Sign(
        r"^\[?F.*Build model failed\((\d+)\)",
        "bad-model",
        "the NPU could not compile the model (error {0})",
        "Check that the model's operators and quantization suit this NPU.",
    ),
    Sign("Program execute failed", "crashed", "the NPU failed to run the model", "Match the DDK to the NPU's driver."),
]
_USAGE = re.compile(
    r"No model path is set!|Must set --\w+ option!|Only need to set one model format!|Option invalid:.*|Both --.*"
)
# Every start of an NPU without a cache prints these, so they are never the reason for a failure.
_ROUTINE = re.compile(
    r"^.*(No model and cache is provided|Warning: Build model failed|Failed to get the supported operations).*",
    re.MULTILINE,
)


def check_run(
    status: int, report: Printout, stdout: str, stderr: str, *, uses_npu: bool, operators: Iterable[str] = ()
) -> None:
    """Success needs status 0 and a complete, finite report. Warnings alone are never a failure."""
    if status != 0:
        raise known_failure(stderr, stdout, operators) or _unknown_failure(status, stdout, stderr, uses_npu=uses_npu)
    if unread := re.search(r"Open input image (.*) error", stderr):
        problem = f"the binary could not open {unread[1]}, and ran on unset memory"
        raise JobError("wrong-output", problem, "If it is wrapped in a script, have that stay in the job's folder.")
    if not report.complete:
        if complaints := _USAGE.findall(stderr):
            problem = f"the binary printed its usage instead of running: {' '.join(complaints)}"
            raise JobError("incomplete-output", problem, 'If it is wrapped in a script, have that pass on "$@".')
        if stdout.rstrip().endswith("Aborted"):  # A wrapper script lost the status.
            raise _unknown_failure(134, stdout, stderr, uses_npu=uses_npu)
        problem = quoting("the binary ended without all its timings", _reason(stderr))
        raise known_failure(stderr, stdout, operators) or JobError(
            "incomplete-output", problem, "See the launch's logs."
        )
    if not all(value is not None and value >= 0 for value in report.times.values()):
        raise JobError("incomplete-output", "the binary's timings are not numbers", "Keep 'repeats' at 1 or more.")


def known_failure(stderr: str, stdout: str = "", operators: Iterable[str] = ()) -> JobError | None:
    """`operators` are those of the model."""
    if hal := re.search(r"HAL library for '(\w+)' from ([^\s,]+),(.*)", stderr):
        # The HAL is what NNAdapter blames. The loader's reason, at the end of the line, names the real culprit.
        cause = loader_failure(hal[3]) or JobError("missing-library", hal[3].strip(), "Check the kit's HAL and DDK.")
        return JobError(cause.code, f"the {hal[1]} HAL would not load: {cause.message}", cause.fix)
    if refused := dict.fromkeys(re.findall(r"Unsupported operation\((\w+)\)", stderr)):
        return refusal(refused, stdout, operators)
    if error := first_sign(_SIGNS, stderr):
        return error
    if fatal := re.search(r"^(?:\[F |F\d{4})[^\]]*\]\s*(.*)", stderr, re.MULTILINE):
        return JobError("crashed", f"Paddle Lite stopped: {fatal[1].strip()[:300]}", "See the launch's stderr.log.")
    return loader_failure(stderr)


def _reason(stderr: str) -> str:
    return last_words(_ROUTINE.sub("", stderr))


def _unknown_failure(status: int, stdout: str, stderr: str, *, uses_npu: bool) -> JobError:
    """Benchmark builds have their logging compiled out, so often the usual causes are all that can be given."""
    said = _reason(stderr)
    if status == 139 and uses_npu:
        fix = "The usual cause is that libnnadapter.so is missing or does not load: check it in the kit."
        return JobError("crashed", quoting("Paddle Lite was killed by SIGSEGV while it set up the NPU", said), fix)
    if said:
        return exit_failure("Paddle Lite", status, stdout, _ROUTINE.sub("", stderr))
    if status == 139:
        return JobError("crashed", "Paddle Lite was killed by SIGSEGV, with no message", f"{_SHAPES} {_WITH_LOGS}")
    if status == 134:
        causes = "an unsupported operator, a model or backend that this build has no kernels for, or a wrong shape"
        return JobError("crashed", "Paddle Lite aborted without saying why", f"Usual causes: {causes}. {_WITH_LOGS}")
    return exit_failure("Paddle Lite", status, stdout, stderr)


def warnings_in(stderr: str) -> list[str]:
    """Of the many harmless lines, the few worth repeating."""
    warnings = []
    if versions := re.search(r"version of opt:(\S*)\s+version of current Paddle-Lite:(\S*)", stderr):
        warnings.append(f"the model was converted by Paddle Lite {versions[1]}, and the runtime is {versions[2]}")
    if "CANN version mismatch" in stderr:
        warnings.append("the HAL was built against another CANN release than the device's")
    if re.search(r"Fail to write|Fail to open", stderr):
        warnings.append("the binary could not write one of its output files")
    return warnings

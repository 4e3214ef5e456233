"""What Rockchip's runtime says, whether RKNNLite or `rknn_benchmark` drives it."""

from __future__ import annotations

import re

from orchestrator.errors import JobError, NotApplicable
from orchestrator.runtimes.failures import Sign, first_sign

_VERSION = r"v?(\d+(?:\.\w+)+)"
_VERSIONS = {
    "rknn-toolkit-lite2": rf"rknn-toolkit-lite2 version: {_VERSION}",
    "rknn-runtime": rf"(?:rknnrt version|^[ \t]*API): {_VERSION}",
    "rknn-driver": rf"(?:Driver Information[:,] version|, driver version|RKNPU driver|^[ \t]*DRV): {_VERSION}",
}
_UPDATE_RUNTIME = (
    "Replace librknnrt.so with the one from the toolkit's release: in /usr/lib for RKNNLite, or in the kit for "
    "rknn_benchmark. Or build with an older toolkit."
)
_UPDATE_DRIVER = "Update the board's kernel or firmware, which holds the driver; or use an older librknnrt.so."
_SIGNS = [
    Sign(
        r"Invalid RKNN model version (\d+)", "bad-model", "the runtime is too old for model format {0}", _UPDATE_RUNTIME
    ),
    Sign(
        r"This rknn model is for (\w+), but current platform is (\w+)",
        "bad-model",
        "the model is for {0}, and the chip is {1}",
        "Give the source model instead, or convert it for this chip.",
    ),
    Sign(r"Mismatch driver version", "missing-library", "the NPU driver is too old for the runtime", _UPDATE_DRIVER),
    Sign(r"Invalid RKNN format", "bad-model", "the runtime cannot read the model", "Copy or convert the model again."),
    Sign(
        r"unsupport cpu (\w+) op",
        "bad-model",
        "neither the NPU nor the runtime can run {0}",
        "Update librknnrt.so, or replace or cut off that operator.",
    ),
    Sign(
        r"Can not find dynamic library|Please download the librknnrt",
        "missing-library",
        "RKNNLite cannot find librknnrt.so",
        "Put it in /usr/lib on the board.",
    ),
    Sign(
        r"failed to open rknpu module|failed to open rknn device",
        "missing-library",
        "the runtime cannot open the NPU",
        "Use a kernel with the rknpu driver, as a user who may open /dev/rknpu or /dev/dri/renderD*.",
    ),
]
_WARNINGS = {
    "not match with rknn runtime version": f"the model's toolkit and the runtime differ in version. {_UPDATE_RUNTIME}",
    "recommend to upgrade the driver": f"the runtime recommends a newer NPU driver. {_UPDATE_DRIVER}",
}
# The first four are the runtime's words, and the rest RKNNLite's.
_MASK_IGNORED = re.compile(
    r"fallback to single core auto mode|fall back to \w*core_auto mode|has not multicore config|failed to set core mask"
    r"|set core mask failed|when set npu core mode|will be automatically replaced with|core_mask is only supported by"
    r"|core mode \S+ is not supported"
)
_OTHER_MASK = "Use 'core_mask: auto', or rebuild with a recent toolkit, without rknn_batch_size or single_core_mode."
_LOG_PREFIX = re.compile(r".*\] |.*RKNN *: ")


def require_core_mask(log: str) -> None:
    """The runtime carries on with cores of its own choice, and the result would bear a mask that it did not use."""
    for line in re.sub(r"\x1b\[[\d;]*m", "", log).splitlines():
        if (sign := _MASK_IGNORED.search(line.lower())) and not line.startswith("custom string:"):
            prefix = _LOG_PREFIX.match(line, endpos=sign.start())
            said = line[prefix.end() if prefix else 0 :].strip()
            raise NotApplicable("not-applicable", f"the runtime did not apply the core mask: {said}", _OTHER_MASK)


def read_versions(log: str) -> dict[str, str]:
    found = {name: re.search(pattern, log, re.MULTILINE) for name, pattern in _VERSIONS.items()}
    return {name: match[1] for name, match in found.items() if match}


def read_warnings(log: str) -> list[str]:
    return [warning for fragment, warning in _WARNINGS.items() if fragment in log]


def known_failure(log: str) -> JobError | None:
    """For a launch that failed. The versions are part of the message, since they are so often the cause."""
    error = first_sign(_SIGNS, log)
    if error and (versions := ", ".join(" ".join(pair) for pair in read_versions(log).items())):
        return JobError(error.code, f"{error.message} ({versions})", error.fix)
    return error

"""Getting from ONNX to `.om`: with the device's atc if it has one, and else with the host's."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, replace

from orchestrator.backends.ascend.runtime.npu_smi import NPU_SMI, read_chips
from orchestrator.backends.ascend.runtime.options import Options
from orchestrator.backends.ascend.step import Atc
from orchestrator.backends.ascend.workers import atc
from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.devices.bundle.files import PRIVATE, fingerprint
from orchestrator.devices.facts import python_of
from orchestrator.devices.shell import quote_path
from orchestrator.errors import JobError
from orchestrator.host.cache import key_of
from orchestrator.runtimes.agent import model_files
from orchestrator.runtimes.base import Job, Measurement, Target
from orchestrator.spec.prepare import StepSpec

_PRINT_SOC = """\
import ctypes
name = ctypes.CDLL("libascendcl.so").aclrtGetSocName
name.restype = ctypes.c_char_p
print("soc=" + name().decode())"""

_CACHE = "../../state/ascend"
_BUILT = f"{PRIVATE}/built"
_LOG, _FAILED = "atc.log", "atc-failed"


@dataclass(frozen=True)
class DeviceBuild:
    """A model that the device compiles for itself, before the first launch that needs it."""

    om: str  # The compiled model is kept at this path.
    command: str
    soc_version: str
    atc_version: str | None

    def record(self, measurement: Measurement, launch: LaunchFiles) -> None:
        measurement.details["atc"] = {"soc_version": self.soc_version, "cached": not (launch.folder / _LOG).exists()}
        if self.atc_version:
            measurement.versions["atc"] = self.atc_version


def chip_and_atc_command(target: Target) -> str:
    """Prints which chip the device has, and which atc. Any part of it may fail."""
    python = quote_path(python_of(target.device.spec))
    return "\n".join([f"{python} -c {shlex.quote(_PRINT_SOC)}", NPU_SMI, atc.IDENTIFY])


def with_host_step(job: Job[Options], answer: str) -> Job[Options]:
    """The job with an `atc` step aimed at this device, unless the device can compile for itself."""
    asked = next((step.options for step in job.spec.prepare if isinstance(step.options, Atc)), None)
    if asked is None and atc.identity(answer):
        return job
    if asked is None and not atc.host_identity():
        fix = "Install CANN's toolkit on either, and on the host source its set_env.sh. Or give the job an .om file."
        raise JobError("toolchain", "neither the device nor the host has atc, to compile the model", fix)
    asked = asked or Atc()
    options = {
        "target": asked.target or _soc_version(job, answer),
        "flags": job.options.atc_flags | asked.flags,
        "timeout": asked.timeout,
    }
    steps = [step for step in job.spec.prepare if step.name != "atc"]
    steps.append(StepSpec("atc", Atc.model_validate(options, context={"folder": job.options.folder})))
    return replace(job, spec=job.spec.model_copy(update={"prepare": steps}))


def plan_on_device(job: Job[Options], answer: str) -> DeviceBuild:
    files = model_files(job.model)
    shapes = [(one.name, one.shape) for one in job.inputs]
    soc_version = _soc_version(job, answer)
    argv = atc.command(next(iter(files)), _BUILT, soc_version, shapes, job.options.atc_flags)
    # A flag may name one of the job's files, as insert_op_conf does.
    named = fingerprint(job.files) if job.options.atc_flags else None
    om = f"{_CACHE}/{key_of(fingerprint(files), argv, named, atc.identity(answer))}.om"
    # It is built in the job's folder and then renamed, so that the cache never holds half a model.
    build = f"{shlex.join(argv)} && mkdir -p {_CACHE} && mv -f {_BUILT}*.om {om}"
    command = f"[ -s {om} ] || {{ {build}; }} >{OUT}/{_LOG} 2>&1 || {{ : >{OUT}/{_FAILED}; exit 1; }}"
    return DeviceBuild(om, command, soc_version, atc.identity(answer).get("atc"))


def require_compiled(launch: LaunchFiles) -> None:
    if (launch.folder / _FAILED).exists():
        cause, fix = atc.explain(launch.text(_LOG))
        raise JobError("build-failed", f"atc failed on the device: {cause}", f"{fix} See {launch.folder / _LOG}.")


def _soc_version(job: Job[Options], answer: str) -> str:
    if job.options.soc_version:
        return job.options.soc_version
    # AscendCL knows best: of a two-chip 910 card, npu-smi shows only the family.
    if named := re.search(r"^soc=(Ascend\S+)$", answer, re.MULTILINE):
        return named[1]
    names = {chip.soc_version for chip in read_chips(answer)}
    if len(names) != 1:
        shown = " and ".join(sorted(names)) or "no chip"
        problem = f"cannot tell which chip to compile for: AscendCL names none, and `npu-smi info` shows {shown}"
        raise JobError("build-failed", problem, "Set the option 'soc_version', such as Ascend310P3.")
    return names.pop()

"""Getting from ONNX to `.om`: with the device's atc if it has one, and else with the host's."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace

from pydantic import TypeAdapter

from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.devices.facts import python_of
from orchestrator.devices.files import PRIVATE, fingerprint
from orchestrator.devices.shell import quote_path
from orchestrator.errors import JobError
from orchestrator.hostcache import key_of
from orchestrator.models.workers import atc
from orchestrator.runtimes.agent import model_files
from orchestrator.runtimes.ascend.npu_smi import NPU_SMI, read_chips
from orchestrator.runtimes.ascend.options import Options
from orchestrator.runtimes.base import Job, Measurement, Target
from orchestrator.spec.prepare import StepSpec
from orchestrator.spec.steps import Atc

_PRINT_SOC = """\
import ctypes
name = ctypes.CDLL("libascendcl.so").aclrtGetSocName
name.restype = ctypes.c_char_p
print("soc=" + name().decode())"""

_CACHE = "../../state/ascend"
_BUILT = f"{PRIVATE}/built"
_LOG, _FAILED = "atc.log", "atc-failed"


def survey_command(target: Target) -> str:
    """Prints which chip the device has, and which atc. Any part of it may fail."""
    python = quote_path(python_of(target.device.spec))
    return "\n".join([f"{python} -c {shlex.quote(_PRINT_SOC)}", NPU_SMI, atc.IDENTIFY])


def with_host_step(job: Job[Options], target: Target) -> Job[Options]:
    """The job with an `atc` step aimed at this device, unless the device can compile for itself."""
    asked = next((step.options for step in job.spec.prepare if isinstance(step.options, Atc)), None)
    if asked is None and atc.identity(target.probed or ""):
        return job
    if asked is None and not atc.host_identity():
        fix = "Install CANN's toolkit on either, and on the host source its set_env.sh. Or give the job an .om file."
        raise JobError("toolchain", "neither the device nor the host has atc, to compile the model", fix)
    asked = asked or Atc()
    options = {
        "target": asked.target or _soc_version(job, target),
        "flags": job.options.atc_flags | asked.flags,
        "timeout": asked.timeout,
    }
    steps = [step for step in job.spec.prepare if step.name != "atc"]
    steps.append(TypeAdapter(StepSpec).validate_python({"atc": options}, context={"folder": job.options.folder}))
    return replace(job, spec=job.spec.model_copy(update={"prepare": steps}))


def compile_on_device(job: Job[Options], target: Target) -> tuple[str, list[str]]:
    """Where the `.om` will be, and the shell lines that make it if it is not there yet."""
    files, shapes = model_files(job.model), [(one.name, one.shape) for one in job.inputs]
    argv = atc.command(next(iter(files)), _BUILT, _soc_version(job, target), shapes, job.options.atc_flags)
    # A flag may name one of the job's files, as insert_op_conf does.
    named = fingerprint(job.files) if job.options.atc_flags else None
    om = f"{_CACHE}/{key_of(fingerprint(files), argv, named, atc.identity(target.probed or ''))}.om"
    # It is built in the job's folder and then renamed, so that the cache never holds half a model.
    build = f"{shlex.join(argv)} && mkdir -p {_CACHE} && mv -f {_BUILT}*.om {om}"
    return om, [f"[ -s {om} ] || {{ {build}; }} >{OUT}/{_LOG} 2>&1 || {{ : >{OUT}/{_FAILED}; exit 1; }}"]


def require_compiled(launch: LaunchFiles) -> None:
    if (launch.folder / _FAILED).exists():
        cause, fix = atc.explain(launch.text(_LOG))
        raise JobError("build-failed", f"atc failed on the device: {cause}", f"{fix} See {launch.folder / _LOG}.")


def record_compiler(measurement: Measurement, job: Job[Options], target: Target, launch: LaunchFiles) -> None:
    cached = not (launch.folder / _LOG).exists()
    measurement.details["atc"] = {"soc_version": _soc_version(job, target), "cached": cached}
    if version := atc.identity(target.probed or "").get("atc"):
        measurement.versions["atc"] = version


def _soc_version(job: Job[Options], target: Target) -> str:
    if job.options.soc_version:
        return job.options.soc_version
    # AscendCL knows best: of a two-chip 910 card, npu-smi shows only the family.
    if named := re.search(r"^soc=(Ascend\S+)$", target.probed or "", re.MULTILINE):
        return named[1]
    names = {chip.soc_version for chip in read_chips(target.probed or "")}
    if len(names) != 1:
        shown = " and ".join(sorted(names)) or "no chip"
        problem = f"cannot tell which chip to compile for: AscendCL names none, and `npu-smi info` shows {shown}"
        raise JobError("build-failed", problem, "Set the option 'soc_version', such as Ascend310P3.")
    return names.pop()

"""Which hardware a job asks for, and whether its model can run there."""

from __future__ import annotations

from dataclasses import dataclass

from orchestrator.devices.accelerators import ACCELERATORS, find_accelerator
from orchestrator.errors import JobError, NotApplicable
from orchestrator.models.nb_file import nb_kernels
from orchestrator.results.types import Facts
from orchestrator.runtimes.base import Job
from orchestrator.runtimes.paddle_lite.options import Options
from orchestrator.spec.inventory import Device

OFFLOADS = ("nnadapter", "opencl", "xpu", "metal")


@dataclass(frozen=True)
class Backend:
    flag: str  # the value of --backend
    cpu: str
    offload: str | None  # one of OFFLOADS
    npus: list[str]


def npus_of(options: Options, device: Device, facts: Facts | None) -> list[str]:
    """The NNAdapter devices that a job uses. One that is only detected is used if the backend asks for an NPU."""
    if options.backend and "nnadapter" not in options.backend:
        return []
    named = [find_accelerator(device.spec.accelerator).name] if device.spec.accelerator else []
    detected = facts.accelerators if facts and options.backend else []
    return options.nnadapter_device_names or [name for name in named or detected if ACCELERATORS[name].hal][:1]


def choose_backend(job: Job[Options], device: Device, facts: Facts) -> Backend:
    cpu = "x86" if "86" in (facts.abi or "") else "arm"
    npus, flag = npus_of(job.options, device, facts), job.options.backend
    if flag is None:
        flag = f"nnadapter,{cpu}" if npus else f"opencl,{cpu}" if "opencl" in _targets(job) else cpu
    if ("arm" if cpu == "x86" else "x86") in flag:
        fix = "Leave 'backend' out, or narrow the job's 'devices'."
        raise NotApplicable("not-applicable", f"the backend is {flag}, and the device is {facts.abi}", fix)
    if "nnadapter" in flag and not npus:
        fix = "Set the device's 'accelerator', or the option 'nnadapter_device_names'."
        raise NotApplicable("not-applicable", "the backend is NNAdapter, and the device has no such accelerator", fix)
    return Backend(flag, cpu, next((name for name in OFFLOADS if name in flag), None), npus)


def check_model(job: Job[Options], backend: Backend) -> list[str]:
    """Refuses a `.nb` that is certain to abort or to leave the accelerator idle. Returns warnings."""
    targets, name = _targets(job), job.model.path.name
    fix = f"Give the source model instead, or convert it for {','.join([*backend.npus[:1], backend.cpu])}."
    foreign = targets & ({"arm", "x86", "nnadapter"} - {backend.cpu, backend.offload})
    if foreign:
        raise JobError("bad-model", f"{name} has {min(foreign)} kernels, and the backend is {backend.flag}", fix)
    if targets and backend.offload and backend.offload not in targets and not job.spec.allow_fallback:
        raise JobError("cpu-fallback", f"{name} has no {backend.offload} kernel, so the CPU would do all the work", fix)
    warnings = [
        f"{name} has {target} kernels, which the backend {backend.flag} does not ask for"
        for target in sorted(targets & {*OFFLOADS} - {backend.offload})
    ]
    if job.model.quantized is False:
        int8_only = [npu for npu in backend.npus if ACCELERATORS[npu].int8_only]
        warnings += [f"{npu} runs only int8 models, and this one is not quantized" for npu in int8_only]
    return warnings


def _targets(job: Job[Options]) -> set[str]:
    return {kernel.target for kernel in nb_kernels(job.model.path)} if job.model.format == "nb" else set()

"""Which hardware a job asks for, and whether its model can run there."""

from __future__ import annotations

from dataclasses import dataclass

from orchestrator.backends.paddle.formats.nb import Kernel
from orchestrator.backends.paddle.nnadapter import nnadapter_devices
from orchestrator.backends.paddle.runtime.options import Options
from orchestrator.devices.accelerators import Accelerator, find_accelerator
from orchestrator.errors import JobError, NotApplicable
from orchestrator.results.types import Facts
from orchestrator.runtimes.base import Job
from orchestrator.spec.inventory import Device

OFFLOADS = ("nnadapter", "opencl", "xpu", "metal")


@dataclass(frozen=True)
class Hardware:
    flag: str  # This is the value of --backend.
    cpu: str
    offload: str | None  # It is one of OFFLOADS, or None for the CPU alone.
    npus: list[str]

    @property
    def opt_target(self) -> str:
        """What to convert a model for."""
        return ",".join([*self.npus, self.cpu]) if self.npus else self.flag


def accelerator_of(job: Job[Options], device: Device, facts: Facts) -> Accelerator | None:
    """A `.nb` with no NPU kernel never loads NNAdapter, so it needs none of the accelerator's files."""
    idle = job.model.format == "nb" and "nnadapter" not in _targets(job)
    return None if idle else next(map(find_accelerator, _npus_of(job, device, facts)), None)


def _npus_of(job: Job[Options], device: Device, facts: Facts) -> list[str]:
    """The NNAdapter devices that a job uses. One that is only detected is used if the backend asks for an NPU."""
    options = job.options
    if "nnadapter" not in (options.backend or ("opencl" if "opencl" in _targets(job) else "nnadapter")):
        return []
    named = [find_accelerator(device.spec.accelerator).name] if device.spec.accelerator else []
    detected = facts.accelerators if options.backend else []
    return options.nnadapter_device_names or [name for name in named or detected if name in nnadapter_devices()][:1]


def choose_hardware(job: Job[Options], device: Device, facts: Facts) -> Hardware:
    cpu = "x86" if "86" in (facts.abi or "") else "arm"
    npus = _npus_of(job, device, facts)
    flag = job.options.backend
    if flag is None:
        flag = f"nnadapter,{cpu}" if npus else f"opencl,{cpu}" if "opencl" in _targets(job) else cpu
    if ("arm" if cpu == "x86" else "x86") in flag:
        fix = "Leave 'backend' out, or narrow the job's 'devices'."
        raise NotApplicable("not-applicable", f"the backend is {flag}, and the device is {facts.abi}", fix)
    if "nnadapter" in flag and not npus:
        fix = "Set the device's 'accelerator', or the option 'nnadapter_device_names'."
        raise NotApplicable("not-applicable", "the backend is NNAdapter, and the device has no such accelerator", fix)
    return Hardware(flag, cpu, next((name for name in OFFLOADS if name in flag), None), npus)


def check_model(job: Job[Options], hardware: Hardware) -> list[str]:
    """Refuses a `.nb` that is certain to abort or to leave the accelerator idle. Returns warnings."""
    targets = _targets(job)
    name = job.model.path.name
    fix = f"Give the source model instead, or convert it for {','.join([*hardware.npus[:1], hardware.cpu])}."
    foreign = targets & ({"arm", "x86", "nnadapter"} - {hardware.cpu, hardware.offload})
    if foreign:
        raise JobError("bad-model", f"{name} has {min(foreign)} kernels, and the backend is {hardware.flag}", fix)
    if targets and hardware.offload and hardware.offload not in targets and not job.spec.allow_fallback:
        raise JobError(
            "cpu-fallback", f"{name} has no {hardware.offload} kernel, so the CPU would do all the work", fix
        )
    warnings = [
        f"{name} has {target} kernels, which the backend {hardware.flag} does not ask for"
        for target in sorted(targets & {*OFFLOADS} - {hardware.offload})
    ]
    if job.model.quantized is False:
        int8_only = [npu for npu in hardware.npus if find_accelerator(npu).int8_only]
        warnings += [f"{npu} runs only int8 models, and this one is not quantized" for npu in int8_only]
    return warnings


def unapplied(job: Job[Options], hardware: Hardware, kernels: list[Kernel] | None, *, profiled: bool) -> list[str]:
    """Warnings about options that the binary accepts, and even echoes, without applying them."""
    options = job.options
    given = options.model_dump(exclude_defaults=True)
    idle = {name for name in given if name.startswith(("opencl_", "gpu_")) and hardware.offload != "opencl"}
    idle |= {name for name in given if name.startswith(("nnadapter_", "device_id")) and not hardware.npus}
    idle |= {
        name for name in ("threads", "power_mode") if given.get(name, 0) > (name == "threads") and hardware.cpu != "arm"
    }
    warnings = [f"{name} has no effect with the backend {hardware.flag}" for name in sorted(idle)]
    warnings += _unapplied_precision(job, hardware, kernels)
    if options.enable_op_time_profile and not profiled:
        warnings.append("a time profile needs a build with --with_profile=ON")
    if options.validation_set:
        warnings.append(
            f"validation covered the first {job.spec.repeats} images of its list: one for each of 'repeats'"
        )
    return warnings


def _unapplied_precision(job: Job[Options], hardware: Hardware, kernels: list[Kernel] | None) -> list[str]:
    if job.model.format == "nb" and job.options.cpu_precision:
        return ["cpu_precision has no effect on a model that is already converted; see paddle-opt's enable_fp16"]
    if job.options.cpu_precision != "fp16":
        return []
    if hardware.cpu != "arm":
        return [f"cpu_precision has no effect with the backend {hardware.flag}"]
    if kernels is not None and not any(kernel.is_arm_fp16 for kernel in kernels):
        return ["cpu_precision fp16 was not applied to any kernel: it needs a build with --with_arm82_fp16=ON"]
    return []


def _targets(job: Job[Options]) -> set[str]:
    return set(job.model.details.get("targets", []))

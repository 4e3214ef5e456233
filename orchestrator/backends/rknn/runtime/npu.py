"""Which Rockchip NPU a device has, and whether a job suits it."""

from __future__ import annotations

from dataclasses import dataclass

from orchestrator.backends.rknn.chips import GENERATIONS, TOOLKIT_1, Generation, family_of
from orchestrator.backends.rknn.runtime.options import ALL, AUTO, Options
from orchestrator.devices.accelerators import find_accelerator
from orchestrator.errors import JobError, NotApplicable
from orchestrator.models.model import Model
from orchestrator.results.types import Facts
from orchestrator.spec.inventory import Device

_CORES = {"rk3588": 3, "rk3576": 2}


def _named_generation(device: Device) -> Generation | None:
    name = device.spec.accelerator and find_accelerator(device.spec.accelerator).name
    return next((generation for generation in GENERATIONS if generation.accelerator == name), None)


@dataclass(frozen=True)
class Npu:
    generation: Generation
    chip: str | None  # It is None if only the inventory says that the device has this NPU.

    @classmethod
    def of(cls, device: Device, facts: Facts) -> Npu:
        for generation in GENERATIONS:
            if chip := find_accelerator(generation.accelerator).chip_of(facts.soc):
                return cls(generation, chip)
        if named := _named_generation(device):
            return cls(named, None)
        problem = f"the job needs a Rockchip NPU, and the device's chip is {facts.soc or 'unknown'}"
        raise NotApplicable("not-applicable", problem, "If it has one, set its 'accelerator' to rknpu2 or rknpu1.")

    @property
    def toolkit(self) -> int:
        return 1 if self.generation is TOOLKIT_1 else 2

    @property
    def cores(self) -> int:
        return _CORES.get(self.chip or "", 1)

    def core_mask(self, asked: int) -> int:
        """The mask to pass on. RKNNLite would swap cores that a chip lacks for others, and mislabel the result."""
        if self.chip is None and self.toolkit == 2:
            return asked
        cores = self.cores
        if asked != ALL and asked >> cores:
            problem = f"core_mask {asked} needs {asked.bit_length()} NPU cores, and {self.chip or 'it'} has {cores}"
            raise NotApplicable("not-applicable", problem, "Narrow the job's 'devices', or change the mask.")
        return asked if cores > 1 else AUTO

    def context_masks(self, options: Options) -> list[int]:
        """The mask of each context that the job runs."""
        mask = self.core_mask(options.core_mask)
        if not options.context_per_core:
            return [mask]
        if mask not in (AUTO, ALL):
            return [core for core in (1, 2, 4) if core & mask]
        if self.chip is None and self.toolkit == 2:
            problem = "'context_per_core' needs the number of NPU cores, and the chip is not known"
            raise NotApplicable("not-applicable", problem, "Name the cores in 'core_mask', such as 7 for three.")
        return [1 << core for core in range(_CORES[self.chip])] if self.chip in _CORES else [AUTO]

    def require_fit(self, model: Model) -> None:
        chips, toolkit = model.details["chips"], model.details["toolkit"]
        fix = f"Give the source model instead, or convert it with --target {self.chip or 'CHIP'}."
        if toolkit != self.toolkit:
            problem = f"{model.path.name} is a toolkit {toolkit} model, and the board runs {self.generation.name}'s"
            raise JobError("bad-model", problem, fix)
        if chips and self.chip and not set(chips) & set(family_of(self.chip)):
            raise JobError(
                "bad-model", f"{model.path.name} is for {', '.join(chips)}, and the chip is {self.chip}", fix
            )

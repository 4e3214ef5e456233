"""The `ascend` runtime: `.om` models on Huawei's NPUs, through AscendCL in the Python agent."""

from __future__ import annotations

from dataclasses import replace

from orchestrator.backends.ascend.accelerator import ASCEND
from orchestrator.backends.ascend.runtime import compiling
from orchestrator.backends.ascend.runtime.npu_smi import NPU_SMI
from orchestrator.backends.ascend.runtime.options import Options
from orchestrator.backends.ascend.runtime.reading import NPU_SMI_LOG, name_the_gear, read_launch, set_aside_aipp_outputs
from orchestrator.devices.accelerators import find_accelerator
from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.devices.bundle.files import PRIVATE, File
from orchestrator.errors import InputError, NotApplicable
from orchestrator.runtimes.agent import engine_bundle, model_files, surround
from orchestrator.runtimes.base import Binding, Job, Measurement, Question, Runtime, Target
from orchestrator.spec.inventory import Device

_CONFIG = f"{PRIVATE}/acl.json"


class Ascend(Runtime[Options]):
    name = "ascend"
    options_type = Options
    formats = ("om", "onnx")
    makes_inputs = True

    def check(self, job: Job[Options], device: Device) -> None:
        if job.options.acl_config and not job.options.acl_config.is_file():
            raise InputError(f"{job.options.acl_config} is not a file", "Name a JSON file in 'acl_config'.")
        if job.model.format == "om" and not job.inputs and job.spec.check and job.spec.check.golden:
            raise InputError("random inputs cannot give the golden outputs", "Give their data under 'inputs'.")

    def ask(self, job: Job[Options], target: Target) -> Question | None:
        named = target.device.spec.accelerator
        if ASCEND.name not in target.facts.accelerators and not (named and find_accelerator(named) is ASCEND):
            fix = f"If it has one, load its driver, or set the device's 'accelerator' to {ASCEND.name}."
            raise NotApplicable("not-applicable", "the device has no Ascend NPU", fix)
        return None if job.model.format == "om" else Question(compiling.chip_and_atc_command(target), ASCEND.setup)

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        came_compiled = job.model.format == "om"
        job = target.prepare(job if came_compiled else compiling.with_host_step(job, answer or ""), None)
        build = compiling.plan_on_device(job, answer or "") if job.model.format == "onnx" else None
        files = model_files(job.model)
        config = job.options.acl_config
        om = build.om if build else next(iter(files))
        settings = {"seed": job.spec.seed, "acl_config": config and _CONFIG, "came_compiled": came_compiled}
        bundle = engine_bundle(job, target, "ascend", None, None, model=om, **settings)
        if len(files) > 1:  # External weights must lie beside the model's real path, so links will not do.
            bundle.files |= {name: replace(file, copy=True) for name, file in files.items() if isinstance(file, File)}
        if config:
            bundle.files[_CONFIG] = File(config)
        # The binding names no accelerator, because that would ask for NNAdapter's libraries too.
        bundle.setup += ASCEND.setup
        surround(bundle, [build.command] if build else [], [f"{NPU_SMI} >{OUT}/{NPU_SMI_LOG} 2>&1"])

        def read(launch: LaunchFiles) -> Measurement:
            compiling.require_compiled(launch)
            measurement = read_launch(launch, job.options.device_id)
            if not came_compiled:
                set_aside_aipp_outputs(measurement)
            elif not job.inputs:
                name_the_gear(measurement)
            if build:
                build.record(measurement, launch)
            if came_compiled and (job.options.soc_version or job.options.atc_flags):
                warning = "soc_version and atc_flags have no effect on a model that is already compiled"
                measurement.warnings.append(warning)
            return measurement

        return Binding(job, bundle, read)

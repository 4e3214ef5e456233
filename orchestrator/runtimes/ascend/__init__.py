"""The `ascend` runtime: `.om` models on Huawei's NPUs, through AscendCL in the Python agent."""

from __future__ import annotations

from dataclasses import replace

from orchestrator.devices.accelerators import ACCELERATORS, find_accelerator
from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.devices.bundle import Bundle
from orchestrator.devices.files import PRIVATE, File
from orchestrator.errors import InputError, NotApplicable
from orchestrator.runtimes.agent import engine_bundle, model_files, surround
from orchestrator.runtimes.ascend import compiling
from orchestrator.runtimes.ascend.npu_smi import NPU_SMI
from orchestrator.runtimes.ascend.options import Options
from orchestrator.runtimes.ascend.reading import NPU_SMI_LOG, read_launch
from orchestrator.runtimes.base import Job, Measurement, Runtime, Target
from orchestrator.spec.inventory import Device

# Only its detection and its CANN environment apply. Naming it as the job's accelerator would ask for NNAdapter too.
_ROW = ACCELERATORS["huawei_ascend_npu"]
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

    def survey(self, job: Job[Options], target: Target) -> Bundle | None:
        named = target.device.spec.accelerator
        if _ROW.name not in target.facts.accelerators and not (named and find_accelerator(named) is _ROW):
            fix = f"If it has one, load its driver, or set the device's 'accelerator' to {_ROW.name}."
            raise NotApplicable("not-applicable", "the device has no Ascend NPU", fix)
        return None if job.model.format == "om" else Bundle(compiling.survey_command(target), setup=list(_ROW.setup))

    def adapt(self, job: Job[Options], target: Target) -> Job[Options]:
        return compiling.with_host_step(job, target)

    def bundle(self, job: Job[Options], target: Target) -> Bundle:
        files, config = model_files(job.model), job.options.acl_config
        om, before = compiling.compile_on_device(job, target) if job.model.format == "onnx" else (next(iter(files)), [])
        bundle = engine_bundle(job, target, "ascend", model=om, seed=job.spec.seed, acl_config=config and _CONFIG)
        if len(files) > 1:  # external weights must lie beside the model's real path, which a link's is not
            bundle.files |= {name: replace(file, copy=True) for name, file in files.items() if isinstance(file, File)}
        if config:
            bundle.files[_CONFIG] = File(config)
        bundle.setup += _ROW.setup
        surround(bundle, before, [f"{NPU_SMI} >{OUT}/{NPU_SMI_LOG} 2>&1"])
        return bundle

    def measure(self, job: Job[Options], target: Target, launch: LaunchFiles) -> Measurement:
        compiling.require_compiled(launch)
        measurement = read_launch(launch, job.options.device_id)
        if job.model.format == "onnx":
            compiling.record_compiler(measurement, job, target, launch)
        elif target.probed is None and (job.options.soc_version or job.options.atc_flags):
            measurement.warnings.append("soc_version and atc_flags have no effect on a model that is already compiled")
        return measurement

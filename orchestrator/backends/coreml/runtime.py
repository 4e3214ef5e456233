"""The `coreml` runtime: coremltools in the agent on a Mac, which may pass the model on to an attached iPhone."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import Annotated, Any

from pydantic import Field, model_validator

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.files import File
from orchestrator.errors import NotApplicable
from orchestrator.runtimes.agent import MODEL, engine_bundle, model_files, read_engine_report
from orchestrator.runtimes.base import Binding, Job, Measurement, Runtime, RuntimeOptions, Target
from orchestrator.spec.fields import Problem, Text, one_of


class Options(RuntimeOptions):
    compute_units: Annotated[str, one_of("all", "cpu_only", "cpu_and_gpu", "cpu_and_ne")] = Field(
        "all", description="`all`, `cpu_only`, `cpu_and_gpu` or `cpu_and_ne`, which is the Neural Engine."
    )
    iphone: Text | None = Field(None, description="The name or UDID of an iPhone attached to the Mac, to run there.")
    development_team: Text | None = Field(None, description="The Apple team ID that signs the iPhone's app.")
    bundle_identifier: Text | None = Field(None, description="The app's identifier. Default: coremltools' own.")
    provisioning_profile_uuid: Text | None = Field(None, description="A profile to sign with. Default: Xcode's choice.")

    @model_validator(mode="after")
    def _can_sign(self) -> Options:
        if self.iphone and not (self.development_team or self.provisioning_profile_uuid):
            raise Problem("an iPhone runs only signed apps", "Add 'development_team' or 'provisioning_profile_uuid'.")
        return self


class CoreML(Runtime[Options]):
    name = "coreml"
    options_type = Options
    formats = ("coreml",)

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        if target.facts.os != "macos":
            fix = "Narrow the job's 'devices'. An iPhone is reached by its Mac."
            raise NotApplicable("not-applicable", f"Core ML needs a Mac, and the device runs {target.facts.os}", fix)
        job = target.prepare(job, None)
        spec = target.device.spec
        source = job.model
        python = str(target.toolchain("coreml")) if spec.url.scheme == "local" and not spec.python else None
        engine = "coreml_iphone" if job.options.iphone else "coreml"
        model = f"{MODEL}/model{source.path.suffix.lower()}"  # Core ML goes by the extension.
        outputs = [one.name for one in source.outputs or []]
        bundle = engine_bundle(job, target, engine, python, model=model, outputs=outputs)
        for name in model_files(source):
            del bundle.files[name]
        # They are copies, because Core ML moves a package's files while compiling it.
        for name, file in source.files.items():
            bundle.files[f"{model}/{name}" if source.path.is_dir() else model] = File(file, copy=True)
        return Binding(job, bundle, partial(_read, job.options))


def _read(options: Options, launch: LaunchFiles) -> Measurement:
    measurement = read_engine_report(launch)
    report = launch.envelope["report"]
    if options.iphone:
        measurement.details["iphone"] = report.get("iphone")
        measurement.peak_memory_mb = None  # The agent measured the Mac's memory, not the iPhone's.
    _judge_placement(measurement, options.compute_units, report)
    return measurement


def _judge_placement(measurement: Measurement, asked: str, report: dict[str, Any]) -> None:
    reasons = measurement.evidence.reasons
    if asked == "cpu_only":
        measurement.placement = "cpu"
        reasons.append("only the CPU was asked for")
        return
    plan = {unit: Counter(operators) for unit, operators in report.get("plan", {}).items()}
    if not plan:
        reasons.append(f"Core ML gave no compute plan: {report.get('plan_error', 'it lists no operators')}")
        return
    total = sum(operators.total() for operators in plan.values())
    reasons += [f"the compute plan has {ops.total()} of {total} operators on the {unit}" for unit, ops in plan.items()]
    measurement.details["compute_plan"] = plan
    measurement.evidence.cpu_operators = dict(plan.get("CPU", {}))
    if plan.keys() != {"CPU"}:
        measurement.placement = "partial" if "CPU" in plan else "accelerator"
    elif asked == "all":
        measurement.placement = "cpu"
        measurement.warnings.append("Core ML chose the CPU for every operator")
    else:
        measurement.placement = "fallback"

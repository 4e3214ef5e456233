"""The `onnxruntime` runtime: in the Python agent, or through the kit's `onnxruntime_perf_test`."""

from __future__ import annotations

import shlex
from functools import partial

from orchestrator.backends.onnx.runtime.custom_operators import with_libraries
from orchestrator.backends.onnx.runtime.options import Options
from orchestrator.backends.onnx.runtime.perf_test import PERF_TEST, perf_test_bundle, read_perf_test
from orchestrator.backends.onnx.runtime.placement import CPU, judge_placement
from orchestrator.backends.onnx.runtime.profile import read_profile
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.provision.choice import Wanted
from orchestrator.errors import InputError
from orchestrator.runtimes.agent import engine_bundle, read_engine_report
from orchestrator.runtimes.base import Binding, Job, Measurement, Runtime, Target
from orchestrator.spec.inventory import Device

_OTHERWISE = f"Or name a Python in the device's 'python', or add {PERF_TEST} to its kit."


class OnnxRuntime(Runtime[Options]):
    name = "onnxruntime"
    options_type = Options
    formats = ("onnx", "ort")

    def check(self, job: Job[Options], device: Device) -> None:
        if not job.spec.prepare and job.model.format in self.formats:
            _refuse_zero_for_any(job)

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        in_kit = PERF_TEST in target.files_for(job)
        environment = target.provision(Wanted(self.name, _OTHERWISE, in_kit, _beyond_the_cpu(job.options)))
        has_perf_test = in_kit and not environment
        job = target.prepare(with_libraries(job, target.files_for(job)), None)
        if has_perf_test:
            bundle = perf_test_bundle(job, target)
        else:
            more = {"profile_runs": job.options.profile_runs, "libraries": job.options.library_names}
            bundle = engine_bundle(job, target, "ort", None, environment, **more)
        if not environment:  # An environment has its own C library, of which preflight knows nothing.
            bundle.loads += job.options.library_names
        bundle.env.append(("ORT_DISABLE_TELEMETRY", "1"))  # Recent builds report usage, from a thread of their own.
        return Binding(job, bundle, partial(_read, job, has_perf_test))


def _refuse_zero_for_any(job: Job[Options]) -> None:
    """ONNX Runtime takes such a size at its word, and accepts only an empty tensor."""
    for info, one in zip(job.model.inputs or [], job.inputs, strict=False):
        if info.shape and info.shape.count(0) > one.shape.count(0):
            problem = f"input '{info.name}' is declared as {list(info.shape)}, so ONNX Runtime takes no data for it"
            shapes = [f"--shape={each.name}={','.join(map(str, each.shape))}" for each in job.inputs if each.shape]
            command = ["orch", "model", "convert", str(job.model.path), *shapes, "--step", "fix-shapes"]
            fix = f"Its exporter wrote 0 for any size. Run the copy made by: {shlex.join(command)} -o fixed.onnx"
            raise InputError(problem, fix if job.model.format == "onnx" else "Export it with sizes in place of 0.")


def _beyond_the_cpu(options: Options) -> str:
    if others := [provider for provider in options.providers if provider != CPU]:
        kit = f"a kit with an {PERF_TEST} that was built for the device with that provider"
        return f"What orch can bring runs on the CPU only, so {others[0]} needs {kit}."
    return ""


def _read(job: Job[Options], has_perf_test: bool, launch: LaunchFiles) -> Measurement:
    measurement = read_perf_test(job, launch) if has_perf_test else read_engine_report(launch)
    report = {} if has_perf_test else launch.envelope["report"]
    layers = read_profile(launch.json("profile.json")) if (launch.folder / "profile.json").exists() else None
    judge_placement(measurement, job.options.providers, job.options.provider_options, report, layers)
    if job.options.profile and layers:
        measurement.profile = layers
    return measurement

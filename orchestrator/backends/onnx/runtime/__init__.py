"""The `onnxruntime` runtime: in the Python agent, or through the kit's `onnxruntime_perf_test`."""

from __future__ import annotations

from functools import partial

from orchestrator.backends.onnx.runtime.options import Options
from orchestrator.backends.onnx.runtime.perf_test import PERF_TEST, perf_test_bundle, read_perf_test
from orchestrator.backends.onnx.runtime.profile import judge_placement, read_profile
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.runtimes.agent import engine_bundle, read_engine_report
from orchestrator.runtimes.base import Binding, Job, Measurement, Runtime, Target


class OnnxRuntime(Runtime[Options]):
    name = "onnxruntime"
    options_type = Options
    formats = ("onnx",)

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        has_perf_test = PERF_TEST in target.files_for(job)
        job = target.prepare(job, None)
        if has_perf_test:
            bundle = perf_test_bundle(job, target)
        else:
            bundle = engine_bundle(job, target, "ort", profile_runs=job.options.profile_runs)
        bundle.env.append(("ORT_DISABLE_TELEMETRY", "1"))  # Recent builds report usage, from a thread of their own.
        return Binding(job, bundle, partial(_read, job, has_perf_test))


def _read(job: Job[Options], has_perf_test: bool, launch: LaunchFiles) -> Measurement:
    measurement = read_perf_test(job, launch) if has_perf_test else read_engine_report(launch)
    loaded = None if has_perf_test else launch.envelope["report"].get("providers", [])
    layers = read_profile(launch.json("profile.json")) if (launch.folder / "profile.json").exists() else None
    judge_placement(measurement, job.options.providers, loaded, layers)
    if job.options.profile and layers:
        measurement.profile = layers
    return measurement

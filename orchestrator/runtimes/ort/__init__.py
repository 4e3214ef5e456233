"""The `onnxruntime` runtime: in the Python agent, or through the kit's `onnxruntime_perf_test`."""

from __future__ import annotations

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle import Bundle
from orchestrator.runtimes.agent import engine_bundle, read_engine_report
from orchestrator.runtimes.base import Job, Measurement, Runtime, Target
from orchestrator.runtimes.ort.options import Options
from orchestrator.runtimes.ort.perf_test import PERF_TEST, perf_test_bundle, read_perf_test
from orchestrator.runtimes.ort.profile import judge_placement, read_profile


class OnnxRuntime(Runtime[Options]):
    name = "onnxruntime"
    options_type = Options
    formats = ("onnx",)

    def bundle(self, job: Job[Options], target: Target) -> Bundle:
        if target.has(PERF_TEST, job):
            bundle = perf_test_bundle(job, target)
        else:
            bundle = engine_bundle(job, target, "ort", profile_runs=job.options.profile_runs)
        bundle.env.append(("ORT_DISABLE_TELEMETRY", "1"))  # recent builds report usage, from a thread of their own
        return bundle

    def measure(self, job: Job[Options], target: Target, launch: LaunchFiles) -> Measurement:
        if target.has(PERF_TEST, job):
            measurement, loaded = read_perf_test(job, launch), None
        else:
            measurement, loaded = read_engine_report(launch), launch.envelope["report"].get("providers", [])
        layers = read_profile(launch.json("profile.json")) if (launch.folder / "profile.json").exists() else None
        judge_placement(measurement, job.options.providers, loaded, layers)
        if job.options.profile and layers:
            measurement.profile = layers
        return measurement

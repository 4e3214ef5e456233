"""The `paddlelite` wheel, run inside the agent when the kit has no `benchmark_bin`."""

from __future__ import annotations

from orchestrator.backends.paddle.kits import BINARY
from orchestrator.backends.paddle.runtime.failures import known_failure
from orchestrator.backends.paddle.runtime.hardware import Hardware
from orchestrator.backends.paddle.runtime.options import RESTATED, Options
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.errors import JobError, NotApplicable
from orchestrator.results.types import PlacementEvidence
from orchestrator.runtimes.agent import engine_bundle, has_python, read_engine_report
from orchestrator.runtimes.base import Job, Measurement, Target

# What the wheel does anyway. It has a setter for threads, which has no effect.
_FIXED = {"threads": 1, "power_mode": 0, "cpu_precision": "fp32"}
_ADD_BINARY = f"Add {BINARY} to the device's kit."


def wheel_bundle(job: Job[Options], target: Target, hardware: Hardware) -> Bundle:
    spec = target.device.spec
    if hardware.offload:
        raise JobError(
            "missing-library", f"the backend {hardware.flag} needs {BINARY}, and the kit has none", _ADD_BINARY
        )
    for name, value in job.options.model_dump(exclude={*RESTATED, "backend"}, exclude_defaults=True).items():
        if _FIXED.get(name) != value:  # A result must never be labelled with a setting that was not applied.
            raise NotApplicable("not-applicable", f"the paddlelite wheel cannot apply {name}={value}", _ADD_BINARY)
    if not spec.python and not has_python(target):
        raise NotApplicable("not-applicable", f"the device has neither {BINARY} nor Python", _ADD_BINARY)
    python = str(target.toolchain("paddlelite")) if spec.url.scheme == "local" and not spec.python else None
    layout = job.model.details.get("layout", "nb")
    return engine_bundle(job, target, "paddle_lite", python, layout=layout, cpu=hardware.cpu)


def read_wheel_launch(launch: LaunchFiles) -> Measurement:
    # The wheel aborts instead of raising, in the words of a build with logs.
    if (launch.exit_status or 0) > 128 and (failure := known_failure(launch.stderr)):
        raise failure
    measurement = read_engine_report(launch)
    measurement.placement = "cpu"
    measurement.evidence = PlacementEvidence(reasons=["the wheel has only CPU kernels"])
    return measurement

"""Stands in for coremltools on a Mac. A test holds its names and signatures to those of the real package.

Every model doubles its input x into y, or into OUTPUT. PLAN lists each operator's unit, FAIL names a call that fails,
and calls are noted in `calls`.
"""

import enum
import itertools
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace as Fields

__version__ = "stand-in"
ComputeUnit = enum.Enum("ComputeUnit", "ALL CPU_AND_GPU CPU_ONLY CPU_AND_NE")
DeviceType = enum.Enum("DeviceType", "MAC IPHONE")


def note(call, *details):
    with open("calls", "a") as file:
        print(call, *details, file=file)
    if os.environ.get("FAIL") == call:
        raise RuntimeError(f"{call} went wrong")


class MLCPUComputeDevice:
    pass


class MLNeuralEngineComputeDevice:
    pass


class MLComputePlan:
    @classmethod
    def load_from_path(cls, path, compute_units=ComputeUnit.ALL):
        note("plan", compute_units.name)
        plan, units = cls(), [None, *os.environ.get("PLAN", "NeuralEngine").split()]
        block = Fields(operations=[Fields(operator_name="ios16.mul" if one else "const", unit=one) for one in units])
        plan.model_structure = Fields(program=Fields(functions={"main": Fields(block=block)}))
        return plan

    def get_compute_device_usage_for_mlprogram_operation(self, operation):
        return operation.unit and Fields(preferred_compute_device=globals()[f"ML{operation.unit}ComputeDevice"]())


class MLModel:
    def __init__(self, model, *, skip_model_load=False, compute_units=ComputeUnit.ALL):
        manifest = Path(model, "Manifest.json")
        assert model.endswith(".mlpackage") and manifest.is_file() and not manifest.is_symlink()
        self.compute_unit, self.weights_dir = compute_units, model

    def get_spec(self):
        return "spec"

    def get_compiled_model_path(self):
        note("compile", self.compute_unit.name)
        return "model.mlmodelc"

    def predict(self, data):
        note("predict")
        return {os.environ.get("OUTPUT", "y"): data["x"] * 2}


@dataclass
class AppSigningCredentials:
    development_team: str = ""
    provisioning_profile_uuid: str = None
    bundle_identifier: str = None


@dataclass
class Device:
    name: str
    identifier: str
    udid: str
    os_version: str
    session: object

    @staticmethod
    def get_connected_devices(device_type):
        return [Device("Test iPhone", "ID", "UDID", "18.1", None)] if device_type is DeviceType.IPHONE else []

    async def prepare_for_model_debugging(self, credentials=None):
        note("sign", credentials.development_team, credentials.bundle_identifier)
        return replace(self, session="running")


class MLModelBenchmarker:
    """Inference N takes N ms."""

    def __init__(self, model, device=None):
        assert device.session
        self.clock = itertools.count(1)

    async def benchmark_load(self, iterations=1):
        return Fields(samples=[250.0] * iterations)

    async def benchmark_predict(self, inputs=None, iterations=1, warmup=False):
        note("benchmark", *inputs)
        return Fields(samples=[next(self.clock) for _ in range(iterations)])


class MLModelAsyncWrapper:
    @staticmethod
    def from_spec_or_path(spec_or_path, weights_dir, compute_units=ComputeUnit.ALL, *, device=None):
        assert device.session
        wrapper = MLModelAsyncWrapper()
        wrapper.units = compute_units
        return wrapper

    async def load(self):
        self.factor = 2

    def make_state_if_needed(self):
        return None

    async def predict(self, inputs, state):
        return {"y": inputs["x"] * self.factor}

    async def retrieve_compute_plan(self):
        return MLComputePlan.load_from_path("", self.units)


MODULES = {
    "coremltools.models": [MLModel],
    "coremltools.models.compute_device": [MLCPUComputeDevice, MLNeuralEngineComputeDevice],
    "coremltools.models.compute_plan": [MLComputePlan],
    "coremltools.models.ml_program.experimental.async_wrapper": [MLModelAsyncWrapper],
    "coremltools.models.ml_program.experimental.perf_utils": [MLModelBenchmarker],
    "coremltools.models.ml_program.experimental.remote_device": [AppSigningCredentials, Device, DeviceType],
}
if __name__ == "coremltools":
    sys.modules.update({name: Fields(**{one.__name__: one for one in found}) for name, found in MODULES.items()})
    models = sys.modules["coremltools.models"]

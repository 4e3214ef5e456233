"""Stands in for coremltools on a Mac. A test holds its names and signatures to those of the real package.

Every model doubles its input x into y, or into OUTPUT. PLAN lists each operator's unit, FAIL names a call that fails,
and calls are noted in `calls`.
"""

import enum
import itertools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace as Fields

__version__ = "stand-in"
ComputeUnit = enum.Enum("ComputeUnit", "ALL CPU_AND_GPU CPU_ONLY CPU_AND_NE")
DeviceType = enum.Enum("DeviceType", "MAC IPHONE")
DeviceState = enum.Enum("DeviceState", {one.upper(): one for one in ("connected", "disconnected", "unavailable")})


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
        is_package = model.endswith(".mlpackage") and manifest.is_file() and not manifest.is_symlink()
        assert is_package or (model.endswith(".mlmodel") and Path(model).is_file())
        weights = Path(model, "Data/com.apple.CoreML/weights")
        self.compute_unit, self.weights_dir = compute_units, str(weights) if weights.is_dir() else None

    def get_spec(self):
        return "spec"

    def get_compiled_model_path(self):
        note("compile", self.compute_unit.name)
        return "model.mlmodelc"

    def predict(self, data):
        note("predict")
        return {os.environ.get("OUTPUT", "y"): data["x"] * 2}


def save_spec(spec, filename, *, weights_dir=None):
    Path(filename).mkdir()
    Path(filename, "Manifest.json").touch()
    if weights_dir:
        shutil.copytree(weights_dir, Path(filename, "Data/com.apple.CoreML/weights"))


def require_weights(weights_dir):
    if not isinstance(weights_dir, str):
        raise TypeError("the benchmarker needs a folder of weights")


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
    type: DeviceType
    developer_mode_state: str
    state: DeviceState
    session: object

    @staticmethod
    def get_devices():
        if not shutil.which("devicectl"):
            raise ValueError("devicectl is not on PATH")
        subprocess.run(["xcrun", "devicectl", "list", "devices", "-j", "devices.json"], check=True)
        (one,) = json.loads(Path("devices.json").read_text())["result"]["devices"]
        own, state = one["deviceProperties"], DeviceState(one["connectionProperties"]["tunnelState"])
        names = own["name"], one["identifier"], one["hardwareProperties"]["udid"]
        return [Device(*names, own["osVersionNumber"], DeviceType.IPHONE, own["developerModeStatus"], state, None)]

    async def prepare_for_model_debugging(self, credentials=None):
        if self.state is not DeviceState.CONNECTED:
            raise ValueError("the phone's tunnel is not open")
        note("sign", credentials.development_team, credentials.bundle_identifier)
        return replace(self, session="running")


class MLModelBenchmarker:
    """Inference N takes N ms."""

    def __init__(self, model, device=None):
        assert device.session
        require_weights(model.weights_dir)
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
        require_weights(weights_dir)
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
    "coremltools.models.ml_program.experimental.remote_device": [
        AppSigningCredentials,
        Device,
        DeviceState,
        DeviceType,
    ],
}
if __name__ == "coremltools":
    sys.modules.update({name: Fields(**{one.__name__: one for one in found}) for name, found in MODULES.items()})
    models = sys.modules["coremltools.models"]
    utils = Fields(save_spec=save_spec)

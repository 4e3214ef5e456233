"""Core ML on an iPhone that is attached to the Mac, through coremltools' own app. The phone does the timing."""

from __future__ import annotations

import asyncio
import os
import tempfile
from typing import Any

import coremltools as ct
from coremltools.models.ml_program.experimental.async_wrapper import MLModelAsyncWrapper
from coremltools.models.ml_program.experimental.perf_utils import MLModelBenchmarker
from coremltools.models.ml_program.experimental.remote_device import AppSigningCredentials

from device_agents.engines import failing_as
from device_agents.engines.coreml import LOAD_FIX, CoreML
from device_agents.engines.coreml_xcode import UNLOCK, XCODE, find_iphone

SIGNING = ("development_team", "bundle_identifier", "provisioning_profile_uuid")


def as_package(path: str, units: Any) -> Any:
    """The benchmarker insists on a folder of weights, which a `.mlmodel` lacks. So it is repacked with an empty one."""
    model = ct.models.MLModel(path, compute_units=units, skip_model_load=True)
    if model.weights_dir is not None:
        return model
    with tempfile.TemporaryDirectory() as no_weights:
        package = os.path.join(tempfile.mkdtemp(dir=".orch"), "model.mlpackage")
        ct.utils.save_spec(model.get_spec(), package, weights_dir=no_weights)
    return ct.models.MLModel(package, compute_units=units, skip_model_load=True)


class IPhone(CoreML):
    remote: Any = None

    def load(self) -> None:
        loop = asyncio.new_event_loop()  # One loop serves all calls, because the link to the app belongs to it.
        asyncio.set_event_loop(loop)
        self.wait = loop.run_until_complete
        phone = find_iphone(self.options["iphone"])
        credentials = AppSigningCredentials(**{key: self.options[key] for key in SIGNING if self.options[key]})
        fix = f"Check the signing options, and that the Mac has {XCODE}, signed in. {UNLOCK}"
        with failing_as("crashed", f"cannot start coremltools' app on {phone.name}", fix):
            self.phone = self.wait(phone.prepare_for_model_debugging(credentials=credentials))
        with failing_as("bad-model", f"{phone.name} cannot load the model", LOAD_FIX):
            self.model = as_package(self.job["model"], self.units)
            self.benchmarker = MLModelBenchmarker(self.model, device=self.phone)
            (self.load_ms,) = self.wait(self.benchmarker.benchmark_load(iterations=1)).samples

    def timed_run(self) -> float:
        with failing_as("crashed", f"inference failed on {self.phone.name}", "Keep the iPhone unlocked and attached."):
            return float(self.wait(self.benchmarker.benchmark_predict(inputs=self.arrays, iterations=1)).samples[0])

    def save_outputs(self) -> list[dict[str, Any]]:
        """The benchmarker discards outputs, so a second copy of the model gives them, after the timing."""
        with failing_as("crashed", f"cannot get the outputs from {self.phone.name}", "Keep the iPhone attached."):
            if self.remote is None:
                self.remote = MLModelAsyncWrapper.from_spec_or_path(
                    self.model.get_spec(), self.model.weights_dir, compute_units=self.units, device=self.phone
                )
                self.wait(self.remote.load())
            self.results = self.wait(self.remote.predict(self.arrays, state=self.remote.make_state_if_needed()))
        return super().save_outputs()

    def compute_plan(self) -> Any:
        return self.wait(self.remote.retrieve_compute_plan())

    def details(self) -> dict[str, Any]:
        phone = {"name": self.phone.name, "os_version": self.phone.os_version}
        return {
            **super().details(),
            "iphone": phone,
            "init_ms": self.load_ms,
        }  # The agent's own timing would include Xcode's build.


create = IPhone

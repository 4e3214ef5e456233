"""The device's side. orch sends this file with its agent, which times `load` and `run`."""

from __future__ import annotations

import sys
from typing import Any

from orchestrator.plugin.engine import Engine, failing_as, load_tensor, save_array

# Importing OpenVINO reports usage to Intel, unless its telemetry package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402


class OpenVino(Engine):
    def versions(self) -> dict[str, str]:
        return {"openvino": ov.__version__}

    def load(self) -> None:
        hardware = self.options["hardware"]
        settings: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY"}
        if hardware == "CPU":  # Left to itself, it computes in 16 bits on the processors that can.
            settings.update(INFERENCE_PRECISION_HINT="f32", INFERENCE_NUM_THREADS=self.options["threads"] or 0)
        fix = f"Check that OpenVINO supports the model's operators, and finds the device's {hardware}."
        with failing_as("bad-model", f"OpenVINO cannot compile the model for the {hardware}", fix):
            self.model = ov.Core().compile_model(self.job["model"], hardware, settings)
            self.request = self.model.create_infer_request()

    def feed(self) -> None:
        with failing_as("crashed", "OpenVINO refuses the inputs", "Check their shapes and types."):
            for tensor in self.job["inputs"]:
                self.request.set_tensor(tensor["name"], ov.Tensor(load_tensor(tensor)))

    def run(self) -> None:
        self.request.infer(share_outputs=True)  # Otherwise each run would also copy the outputs.

    def save_outputs(self) -> list[dict[str, Any]]:
        names = self.job["outputs"]
        return [save_array(index, name, self.request.get_tensor(name).data) for index, name in enumerate(names)]

    def details(self) -> dict[str, Any]:
        read = self.model.get_property
        compiled: dict[str, Any] = {"hardware": "".join(read("EXECUTION_DEVICES"))}
        compiled["precision"] = read("INFERENCE_PRECISION_HINT").get_type_name()
        if self.options["hardware"] == "CPU":
            compiled["threads"] = read("INFERENCE_NUM_THREADS")
        return {"compiled": compiled}

"""Core ML on the Mac itself."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

import coremltools as ct
import numpy as np

from device_agents.engines import Engine, failing_as, load_tensor, save_array

LOAD_FIX = "Check the model, and that it was not converted for a newer system than the device's."


class CoreML(Engine):
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        self.units = ct.ComputeUnit[self.options["compute_units"].upper()]

    def versions(self) -> dict[str, str]:
        return {"coremltools": ct.__version__, "numpy": np.__version__}

    def load(self) -> None:
        with failing_as("bad-model", "Core ML cannot load the model", LOAD_FIX):
            self.model = ct.models.MLModel(self.job["model"], compute_units=self.units)
            # This raises if the model did not compile, whereas loading it only warns.
            self.compiled = self.model.get_compiled_model_path()

    def feed(self) -> None:
        self.arrays = {tensor["name"]: load_tensor(tensor) for tensor in self.job["inputs"]}

    def run(self) -> None:
        self.results = self.model.predict(self.arrays)

    def save_outputs(self) -> list[dict[str, Any]]:
        # A classifier gives its scores as a mapping, in no fixed order.
        values = [(name, self.results[name]) for name in self.job["outputs"]]
        return [
            save_array(index, name, np.asarray([value[key] for key in sorted(value)] if type(value) is dict else value))
            for index, (name, value) in enumerate(values)
        ]

    def compute_plan(self) -> Any:
        from coremltools.models.compute_plan import MLComputePlan

        return MLComputePlan.load_from_path(self.compiled, compute_units=self.units)

    def details(self) -> dict[str, Any]:
        if os.environ.get("ORCH_LAUNCH", "1") != "1":  # Making the plan compiles the model again.
            return {}
        try:
            return {"plan": operators_by_unit(self.compute_plan())}
        except Exception as error:  # noqa: BLE001 (older systems have no plans, and the timings stand without one)
            return {"plan_error": str(error) or type(error).__name__}


def operators_by_unit(plan: Any) -> dict[str, Counter[str]]:
    """Such as {"NeuralEngine": {"conv": 3}}. Constants run nowhere."""
    structure = plan.model_structure
    if structure.program:
        operations = structure.program.functions["main"].block.operations
        usages = [(one.operator_name, plan.get_compute_device_usage_for_mlprogram_operation(one)) for one in operations]
    else:
        layers = structure.neuralnetwork.layers if structure.neuralnetwork else []
        usages = [(one.type, plan.get_compute_device_usage_for_neuralnetwork_layer(one)) for one in layers]
    units: dict[str, Counter[str]] = {}
    for operator, usage in usages:
        if usage is not None:
            unit = type(usage.preferred_compute_device).__name__[len("ML") : -len("ComputeDevice")]
            units.setdefault(unit, Counter())[operator.rpartition(".")[2]] += 1
    return units


create = CoreML

"""The step from PyTorch to Core ML."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from orchestrator.models.building.steps import Step
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.fields import one_of
from orchestrator.spec.steps import StepOptions


class TorchToCoreML(StepOptions):
    shorthand = "precision"

    precision: Annotated[str, one_of("fp16", "fp32")] = Field(
        "fp16", description="`fp16` or `fp32`. The Neural Engine runs only `fp16`."
    )
    minimum_deployment_target: Annotated[str, one_of("iOS15", "iOS16", "iOS17", "iOS18", "iOS26")] = Field(
        "iOS16", description="`iOS15` to `iOS18`, or `iOS26`. Each stands for the macOS of its year too."
    )
    allow_pickle: bool = Field(False, description="Load a file that can run any code when it is unpickled.")


_TOOL = Tool("coreml", "orchestrator.backends.coreml.workers.from_torch:convert", ("coremltools", "torch"))
STEP = Step("coreml", "torch", "coreml", _TOOL, TorchToCoreML, "lossy")

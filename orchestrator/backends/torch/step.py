"""The step from PyTorch to ONNX."""

from __future__ import annotations

from pydantic import Field

from orchestrator.backends.onnx.steps import Opset
from orchestrator.errors import InputError
from orchestrator.models.building.steps import Step
from orchestrator.models.model import Model
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.fields import Count, Many
from orchestrator.spec.steps import Names, StepOptions


class TorchToOnnx(StepOptions):
    opset: Opset = Field(18, description="The opset to export.")
    input_names: Names = Field([], description="Default: the names under `inputs`, else those of the arguments.")
    output_names: Names = Field([], description="Default: the exporter's choice.")
    dynamic_axes: dict[str, Many[Count]] = Field({}, description="The axes to leave dynamic, by input name.")
    allow_pickle: bool = Field(False, description="Load a file that can run any code when it is unpickled.")


def _refuse_untrusted(source: Model, options: TorchToOnnx) -> None:
    if source.details["kind"] == "pickle" and not options.allow_pickle:
        fix = "Save it with torch.export.save; or, if you trust it, add the step {torch-to-onnx: {allow_pickle: true}}."
        raise InputError(f"{source.path} is a pickled PyTorch module, and loading it can run any code", fix)


_TOOL = Tool("torch", "orchestrator.backends.torch.workers.framework:export", ("torch", "onnxscript"))
STEP = Step("torch-to-onnx", "torch", "onnx", _TOOL, TorchToOnnx, check=_refuse_untrusted)

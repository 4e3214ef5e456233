"""The steps from one ONNX model to another, and their options."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from orchestrator.models.building.steps import Step
from orchestrator.models.model import Model
from orchestrator.models.reading.scripts import script_files
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.fields import Positive, Problem, one_of
from orchestrator.spec.steps import Calibrated, Names, StepOptions, function_path, split_function

Opset = Annotated[Positive, Field(ge=7, le=30)]
Function = Annotated[Path, BeforeValidator(function_path)]


class ChangeOpset(StepOptions):
    shorthand = "version"

    version: Opset = Field(description="The opset to convert to.")


class Optimize(StepOptions):
    shorthand = "level"

    level: Annotated[str, one_of("basic", "extended", "all")] = Field(
        "basic", description="`extended` adds operators that only ONNX Runtime has; `all` suits only the host's CPU."
    )


class Cut(StepOptions):
    shorthand = "outputs"

    inputs: Names = Field([], description="The tensors that become the inputs. Default: those still needed.")
    outputs: Names = Field([], description="The tensors that become the outputs. Default: the model's own.")

    @property
    def new_inputs(self) -> list[str]:
        return self.inputs

    @model_validator(mode="after")
    def _cuts_somewhere(self) -> Cut:
        if not self.inputs and not self.outputs:
            raise Problem("it names no tensor", "Give 'outputs', 'inputs' or both.")
        return self


class UserStep(StepOptions):
    shorthand = "function"

    function: Function = Field(description="`file.py:name`. It takes an `onnx.ModelProto`, and edits or returns one.")
    arguments: dict[str, Any] = Field({}, description="Keyword arguments for the function.")

    @property
    def script(self) -> Path:
        return split_function(self.function)[0]

    def for_worker(self) -> dict[str, Any]:
        return {**super().for_worker(), "script": self.script}

    def extra_files(self) -> list[Path]:
        return script_files(self.script, self.arguments)


class Quantize(Calibrated):
    shorthand = "mode"

    mode: Annotated[str, one_of("dynamic", "static")] | None = Field(
        None, description="`dynamic`, or `static` for QDQ. Default: `static` if there is `calibration`."
    )
    method: Annotated[str, one_of("minmax", "entropy", "percentile")] = Field(
        "minmax", description="How ranges are chosen: `minmax`, `entropy` or `percentile`."
    )
    per_channel: bool = Field(True, description="Give each output channel its own weight scale.")
    reduce_range: bool = Field(False, description="Use 7-bit weights: x86 CPUs without VNNI can overflow with 8.")
    exclude: Names = Field([], description="Nodes to leave in float.")

    @model_validator(mode="after")
    def _mode_fits_data(self) -> Quantize:
        if self.mode == "static" and not self.calibration:
            raise Problem("static quantization needs 'calibration'", "Name a folder of images or of .npy files.")
        if self.mode == "dynamic" and self.calibration:
            raise Problem("dynamic quantization would ignore 'calibration'", "Remove one of them.")
        return self


def _step(name: str, worker: str, packages: Sequence[str] = (), **more: Any) -> Step:
    tool = Tool(None, f"orchestrator.backends.onnx.workers.{worker}", ("onnx", *packages))
    return Step(name, "onnx", "onnx", tool, **more)


def _check_script(_source: Model, options: UserStep) -> None:
    script_files(options.script)


STEPS = [
    _step("simplify", "edit:simplify", ["onnxslim", "onnxruntime"]),
    _step("fix-shapes", "edit:fix_shapes", needs_shapes=True),
    _step("opset", "edit:change_opset", options_type=ChangeOpset),
    _step("optimize", "run:optimize", ["onnxruntime"], options_type=Optimize),
    _step("cut", "edit:cut", options_type=Cut, effect="free"),
    _step("python", "edit:user_step", options_type=UserStep, effect="free", check=_check_script),
    _step(
        "quantize",
        "precision:quantize",
        ["onnxruntime"],
        options_type=Quantize,
        effect="lossy",
        rounding=lambda _: "int8",
    ),
    _step("fp16", "precision:to_fp16", ["onnxruntime"], effect="lossy", rounding=lambda _: "fp16"),
]

"""The step from ONNX to `.rknn`: its options, which toolkit to call, and what the built model takes."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from orchestrator.backends.rknn.chips import (
    ALGORITHMS,
    TOOLKIT_1,
    TOOLKIT_2,
    VENDOR_KEYS,
    check_build,
    chip_named,
    dtype_named,
)
from orchestrator.errors import InputError
from orchestrator.host.cache import cached, key_of
from orchestrator.lazy import np
from orchestrator.models.building.build import Builder
from orchestrator.models.building.steps import Step
from orchestrator.models.data.inputs import Input
from orchestrator.models.examine import Support
from orchestrator.models.model import Model
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.fields import Positive, Problem, one_of
from orchestrator.spec.steps import Calibrated, Numbers

_TOOL = Tool(TOOLKIT_2.toolchain, "orchestrator.backends.rknn.workers.build:with_toolkit_2", ("rknn-toolkit2",))
_OLD_TOOL = Tool(TOOLKIT_1.toolchain, "orchestrator.backends.rknn.workers.build:with_toolkit_1", ("rknn-toolkit",))


class OnnxToRknn(Calibrated):
    shorthand = "target"

    target: Annotated[str, BeforeValidator(chip_named)] | None = Field(
        None, description="The chip to build for, such as `rk3588`. Default: the one on each board."
    )
    std: Numbers | None = Field(None, description="What pixels are divided by, after `mean`: instead of `scale`.")
    do_quantization: bool | None = Field(None, description="Default: on if there is `calibration`.")
    quantized_dtype: Annotated[str, BeforeValidator(dtype_named)] | None = Field(
        None, description="Default: `w8a8`, or `asymmetric_quantized-u8` with toolkit 1."
    )
    quantized_algorithm: Annotated[str, one_of(*ALGORITHMS)] | None = Field(
        None, description="`normal` (default), `mmse` or `kl_divergence`; `gdq` in toolkit 2, `moving_average` in 1."
    )
    rknn_batch_size: Positive = Field(1, description="How many inputs one inference takes.")
    accuracy_analysis: bool = Field(False, description="Compare each layer with the float model's; toolkit 2 only.")

    @property
    def quantizes(self) -> bool:
        return self.calibration is not None and self.do_quantization is not False

    @classmethod
    def _fix_for(cls, key: str) -> str:
        return VENDOR_KEYS.get(key) or super()._fix_for(key)

    @model_validator(mode="after")
    def _is_consistent(self) -> OnnxToRknn:
        if self.do_quantization and not self.calibration:
            raise Problem("quantization needs 'calibration'", "Name a folder of images or of .npy files.")
        if self.std and "scale" in self.model_fields_set:
            raise Problem("'std' and 'scale' say the same thing", "Keep one of them.")
        if 0 in (self.std or self.scale):
            raise Problem("'std' and 'scale' cannot be 0", "Use 1 to leave a channel as it is.")
        if self.target:
            settings = (self.quantized_dtype, self.quantized_algorithm)
            check_build(self.target, *settings, quantizes=self.quantizes, analyses=self.accuracy_analysis)
        return self.model_copy(update={"std": None, "scale": [1 / one for one in self.std]}) if self.std else self


def _other_tool(options: OnnxToRknn) -> Tool | None:
    return _OLD_TOOL if options.target in TOOLKIT_1.chips else None


def _npu_input(one: Input, options: OnnxToRknn) -> Input:
    from orchestrator.backends.rknn.workers.inputs import for_npu  # It imports numpy, which is slow.

    settings = options.model_dump(include={"mean", "scale", "rknn_batch_size"})
    array = for_npu(one.array(), settings)

    def write(folder: Path) -> None:
        np.save(folder / "input.npy", array)

    file = cached("inputs", key_of(one.key, "rknn", settings), write) / "input.npy"
    return replace(one, dtype=array.dtype.name, shape=array.shape, data=file)


def _review(built: Model, options: OnnxToRknn) -> list[str]:
    notes = [
        f"{name} has no effect, because quantization is off: floats become float16"
        for name in ("quantized_dtype", "quantized_algorithm")
        if getattr(options, name) and not options.quantizes
    ]
    if on_cpu := built.details.get("layers_by_place", {}).get("CPU"):
        notes.append(f"these layers run on the CPU: {', '.join(f'{name} ({n})' for name, n in on_cpu.items())}")
    if layers := built.details.get("layer_accuracy"):
        worst = sorted(layers, key=lambda layer: layer["own_cosine"])[:3]
        listed = ", ".join(f"{one['operator']} {one['name']} {one['own_cosine']:.5f}" for one in worst)
        notes.append(f"the layers with the lowest cosine of their own: {listed}")
    return notes


def refer_to_a_build(_model: Model, target: str, _builder: Builder) -> Support:
    fix = f"Use `orch model convert MODEL --target {target} --output model.rknn`, which reports them."
    raise InputError(f"only an RKNN build tells which operators {target} refuses or leaves to the CPU", fix)


STEP = Step(
    "rknn",
    "onnx",
    "rknn",
    _TOOL,
    OnnxToRknn,
    "lossy",
    runs_its_output=True,
    other_tool=_other_tool,
    review=_review,
    adapt=_npu_input,
)

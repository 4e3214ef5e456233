"""The step from ONNX to `.rknn`: its options, which toolkit to call, and what the built model takes."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from orchestrator.backends.rknn.chips import (
    ALGORITHMS,
    TOOLKIT_1,
    TOOLKIT_2,
    VENDOR_KEYS,
    check_build,
    chip_named,
    dtype_named,
    generation_of,
)
from orchestrator.errors import InputError
from orchestrator.models.building.build import Builder
from orchestrator.models.building.conversions import converted
from orchestrator.models.building.steps import Step
from orchestrator.models.data.inputs import Input
from orchestrator.models.examine import Support
from orchestrator.models.model import Model
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.fields import Positive, Problem, Shape, as_list, one_of
from orchestrator.spec.steps import Calibrated, Numbers

_TOOL = Tool(TOOLKIT_2.toolchain, "orchestrator.backends.rknn.workers.build:with_toolkit_2", ("rknn-toolkit2",))
_OLD_TOOL = Tool(TOOLKIT_1.toolchain, "orchestrator.backends.rknn.workers.build:with_toolkit_1", ("rknn-toolkit",))


def _one_for_each_input(value: Any) -> Any:
    """A model with one input may have a bare shape in place of a list of one."""
    return [value] if all(isinstance(size, int) for size in as_list(value)) else as_list(value)


ShapeSet = Annotated[list[Shape], BeforeValidator(_one_for_each_input)]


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
    dynamic_input: list[ShapeSet] = Field(
        [], description="The shapes that one file is to take, in the source's layout; toolkit 2 only."
    )
    config: dict[str, JsonValue] = Field({}, description="Other arguments for the toolkit's `config()`.")

    @property
    def quantizes(self) -> bool:
        return self.calibration is not None and self.do_quantization is not False

    @classmethod
    def _fix_for(cls, key: str) -> str:
        return VENDOR_KEYS.get(key) or f"{super()._fix_for(key)} The toolkit's other arguments go under 'config'."

    def for_worker(self) -> dict[str, Any]:
        return {**super().for_worker(), "newest_opset": _newest_opset(self)}

    @field_validator("dynamic_input")
    @classmethod
    def _largest_first(cls, sets: list[list[tuple[int, ...]]]) -> list[list[tuple[int, ...]]]:
        """The toolkit puts them in this order, and calibrates on the first."""
        distinct = [shapes for index, shapes in enumerate(sets) if shapes not in sets[:index]]
        return sorted(distinct, key=lambda shapes: -sum(map(math.prod, shapes)))

    @field_validator("config")
    @classmethod
    def _leaves_the_steps_own(cls, config: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for key in config:
            if key in VENDOR_KEYS or key in cls.model_fields:
                raise Problem(f"the step sets '{key}' itself", VENDOR_KEYS.get(key, "Move it out of 'config'."))
        return config

    @model_validator(mode="after")
    def _is_consistent(self) -> OnnxToRknn:
        if self.do_quantization and not self.calibration:
            raise Problem("quantization needs 'calibration'", "Name a folder of images or of .npy files.")
        if self.std and "scale" in self.model_fields_set:
            raise Problem("'std' and 'scale' say the same thing", "Keep one of them.")
        if 0 in (self.std or self.scale):
            raise Problem("'std' and 'scale' cannot be 0", "Use 1 to leave a channel as it is.")
        if self.dynamic_input and self.rknn_batch_size > 1:
            raise Problem("'dynamic_input' already gives the batch", "Remove 'rknn_batch_size'.")
        if self.target:
            check_build(
                self.target,
                self.quantized_dtype,
                self.quantized_algorithm,
                quantizes=self.quantizes,
                analyses=self.accuracy_analysis,
                is_dynamic=bool(self.dynamic_input),
            )
        return self.model_copy(update={"std": None, "scale": [1 / one for one in self.std]}) if self.std else self


def _other_tool(options: OnnxToRknn) -> Tool | None:
    return _OLD_TOOL if options.target in TOOLKIT_1.chips else None


def _newest_opset(options: OnnxToRknn) -> int:
    return generation_of(options.target).newest_opset


def _largest_inputs(inputs: list[Input], options: OnnxToRknn) -> list[Input]:
    largest = next(iter(options.dynamic_input), [])
    if len(largest) != len(inputs):  # The worker refuses a set of the wrong length.
        return inputs
    return [replace(one, shape=shape) for one, shape in zip(inputs, largest, strict=True)]


def _npu_input(one: Input, options: OnnxToRknn) -> Input:
    from orchestrator.backends.rknn.workers.inputs import for_npu  # It imports numpy, which is slow.

    settings = options.model_dump(include={"mean", "scale", "layout", "rknn_batch_size"})
    return converted(one, partial(for_npu, options=settings), ["rknn", settings])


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
    calibrates_on=_largest_inputs,
    newest_opset=_newest_opset,
)

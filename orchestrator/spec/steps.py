"""The entries of a job's `prepare:`, and each step's options."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, create_model, model_validator

from orchestrator.errors import suggest
from orchestrator.spec import rknn
from orchestrator.spec.fields import (
    Count,
    ExistingPath,
    Many,
    Positive,
    Problem,
    Seconds,
    Text,
    as_list,
    as_text,
    choose,
    host_path,
    must_exist,
    one_of,
)
from orchestrator.spec.section import Section

PADDLE_NPUS = [
    "huawei_kirin_npu", "huawei_ascend_npu", "rockchip_npu", "imagination_nna", "mediatek_apu", "amlogic_npu",
    "verisilicon_timvx", "android_nnapi", "cambricon_mlu", "eeasytech_npu", "kunlunxin_xtcl", "qualcomm_qnn",
]  # fmt: skip
_PADDLE_TARGETS = ["arm", "x86", "opencl", "x86_opencl", "metal", "xpu", "host", *PADDLE_NPUS]


def split_function(path: Path) -> tuple[Path, str | None]:
    """The two halves of `file.py:function`. Any other path has no function."""
    match = re.fullmatch(r"(.+\.py):(\w+)", path.name)
    return (path.with_name(match[1]), match[2]) if match else (path, None)


def _function(value: Any, info: ValidationInfo) -> Path:
    path = host_path(value, info)
    file, function = split_function(path)
    if function is None:
        raise Problem(f"'{as_text(value)}' names no function", "Write file.py:function.")
    must_exist(file)
    return path


def _words(value: Any) -> Any:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else as_list(value)


def _paddle_target(value: Any) -> str:
    return ",".join(choose(_PADDLE_TARGETS, word) for word in _words(value) or [""])


def _ascend_soc(value: Any) -> str:
    match = re.fullmatch(r"(?:ascend)? ?(\d{3}\w*(?:-\d)?)", str(value).strip(), re.IGNORECASE)
    if not match:
        raise Problem(f"'{value}' is not an Ascend chip", "Write Ascend and npu-smi's name for it, as in Ascend310P3.")
    # Most names are all capitals, so one in lower case is put right. Others, such as Ascend910ProB, stay as written.
    return "Ascend" + (match[1].upper() if match[1].islower() else match[1])


def _atc_flags(flags: dict[str, str]) -> dict[str, str]:
    flags = {name.lstrip("-"): value for name, value in flags.items()}
    if taken := flags.keys() & {"framework", "model", "output", "soc_version", "input_shape"}:
        raise Problem(f"orch sets --{min(taken)} itself", "Remove it. Shapes come from 'inputs'.")
    return flags


AscendSoc = Annotated[str, BeforeValidator(_ascend_soc)]
AtcFlags = Annotated[dict[str, Text], AfterValidator(_atc_flags)]
Function = Annotated[Path, BeforeValidator(_function)]
Names = Annotated[list[Text], BeforeValidator(_words)]
Numbers = Annotated[list[Annotated[float, Field(allow_inf_nan=False)]], Field(min_length=1), BeforeValidator(_words)]
Opset = Annotated[Positive, Field(ge=7, le=30)]


class StepOptions(Section):
    shorthand: ClassVar[str | None] = None  # the option that a bare value sets, as in `{opset: 17}`

    timeout: Seconds = Field(1800, description="The step's deadline, in seconds or as `10m`.")


class TorchToOnnx(StepOptions):
    opset: Opset = Field(18, description="The opset to export.")
    input_names: Names = Field([], description="Default: the names under `inputs`, else those of the arguments.")
    output_names: Names = Field([], description="Default: the exporter's choice.")
    dynamic_axes: dict[str, Many[Count]] = Field({}, description="The axes to leave dynamic, by input name.")
    allow_pickle: bool = Field(False, description="Load a file that can run any code when it is unpickled.")


class TensorflowToOnnx(StepOptions):
    opset: Opset = Field(17, description="The opset to export.")
    signature: Text | None = Field(None, description="Of a SavedModel. Default: `serving_default`, else its only one.")
    inputs: Names = Field([], description="Of a GraphDef or checkpoint. Default: the placeholders that it needs.")
    outputs: Names = Field([], description="Of a GraphDef or checkpoint. Default: the tensors that nothing reads.")


class PaddleToOnnx(StepOptions):
    opset: Opset = Field(13, description="The opset to export.")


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

    @model_validator(mode="after")
    def _cuts_somewhere(self) -> Cut:
        if not self.inputs and not self.outputs:
            raise Problem("it names no tensor", "Give 'outputs', 'inputs' or both.")
        return self


class UserStep(StepOptions):
    shorthand = "function"

    function: Function = Field(description="`file.py:name`. It takes an `onnx.ModelProto`, and edits or returns one.")
    arguments: dict[str, Any] = Field({}, description="Keyword arguments for the function.")


class Calibrated(StepOptions):
    """The options of any step that learns value ranges from samples."""

    calibration: ExistingPath | None = Field(None, description="A `.npy` file, or a folder of them or of images.")
    samples: Positive = Field(100, description="The most samples to use, spread evenly over the data.")
    resize: Positive | None = Field(
        None, description="Scale an image's shorter side to this, then crop its centre. Default: stretch it to fit."
    )
    mean: Numbers = Field([0], description="Subtracted from pixels of 0 to 255: one number, or one for each channel.")
    scale: Numbers = Field([1], description="What pixels are then multiplied by: one number, or one for each channel.")
    layout: Annotated[str, one_of("nchw", "nhwc")] | None = Field(
        None, description="`nchw` or `nhwc`. Default: told from the input's shape."
    )
    channels: Annotated[str, one_of("rgb", "bgr")] = Field("rgb", description="`rgb` or `bgr`.")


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


class Atc(StepOptions):
    shorthand = "target"

    target: AscendSoc | None = Field(None, description="The chip, such as `Ascend310P3`. Default: the device's.")
    flags: AtcFlags = Field({}, description="More flags for `atc`, such as `{precision_mode: force_fp32}`.")


class PaddleOpt(StepOptions):
    shorthand = "target"

    target: Annotated[str, BeforeValidator(_paddle_target)] | None = Field(
        None, description="opt's `valid_targets`, such as `arm` or `rockchip_npu,arm`. Default: the job's backend."
    )
    enable_fp16: bool = Field(False, description="Prefer ARM's fp16 kernels.")
    quant_type: Annotated[str, one_of("QUANT_INT8", "QUANT_INT16")] | None = Field(
        None, description="Store weights as `QUANT_INT8` or `QUANT_INT16`. They still run as floats."
    )


class Rknn(Calibrated):
    shorthand = "target"

    target: Annotated[str, BeforeValidator(rknn.chip_named)] | None = Field(
        None, description="The chip to build for, such as `rk3588`. Default: the one on each board."
    )
    std: Numbers | None = Field(None, description="What pixels are divided by, after `mean`: instead of `scale`.")
    do_quantization: bool | None = Field(None, description="Default: on if there is `calibration`.")
    quantized_dtype: Annotated[str, BeforeValidator(rknn.dtype_named)] | None = Field(
        None, description="Default: `w8a8`, or `asymmetric_quantized-u8` with toolkit 1."
    )
    quantized_algorithm: Annotated[str, one_of(*rknn.ALGORITHMS)] | None = Field(
        None, description="`normal` (default), `mmse` or `kl_divergence`; `gdq` in toolkit 2, `moving_average` in 1."
    )
    rknn_batch_size: Positive = Field(1, description="How many inputs one inference takes.")
    accuracy_analysis: bool = Field(False, description="Compare each layer with the float model's; toolkit 2 only.")

    @property
    def quantizes(self) -> bool:
        return self.calibration is not None and self.do_quantization is not False

    @classmethod
    def _fix_for(cls, key: str) -> str:
        return rknn.VENDOR_KEYS.get(key) or super()._fix_for(key)

    @model_validator(mode="after")
    def _is_consistent(self) -> Rknn:
        if self.do_quantization and not self.calibration:
            raise Problem("quantization needs 'calibration'", "Name a folder of images or of .npy files.")
        if self.std and "scale" in self.model_fields_set:
            raise Problem("'std' and 'scale' say the same thing", "Keep one of them.")
        if 0 in (self.std or self.scale):
            raise Problem("'std' and 'scale' cannot be 0", "Use 1 to leave a channel as it is.")
        if self.target:
            settings = (self.quantized_dtype, self.quantized_algorithm)
            rknn.check_build(self.target, *settings, quantizes=self.quantizes, analyses=self.accuracy_analysis)
        return self.model_copy(update={"std": None, "scale": [1 / one for one in self.std]}) if self.std else self


class CoreML(StepOptions):
    shorthand = "precision"

    precision: Annotated[str, one_of("fp16", "fp32")] = Field(
        "fp16", description="`fp16` or `fp32`. The Neural Engine runs only `fp16`."
    )
    minimum_deployment_target: Annotated[str, one_of("iOS15", "iOS16", "iOS17", "iOS18", "iOS26")] = Field(
        "iOS16", description="`iOS15` to `iOS18`, or `iOS26`. Each stands for the macOS of its year too."
    )
    allow_pickle: bool = Field(False, description="Load a file that can run any code when it is unpickled.")


OPTIONS: dict[str, type[StepOptions]] = {
    "torch-to-onnx": TorchToOnnx,
    "tensorflow-to-onnx": TensorflowToOnnx,
    "paddle-to-onnx": PaddleToOnnx,
    "onnx-to-paddle": StepOptions,
    "simplify": StepOptions,
    "fix-shapes": StepOptions,
    "opset": ChangeOpset,
    "optimize": Optimize,
    "cut": Cut,
    "python": UserStep,
    "quantize": Quantize,
    "fp16": StepOptions,
    "atc": Atc,
    "paddle-opt": PaddleOpt,
    "rknn": Rknn,
    "coreml": CoreML,
}


class _Entry(Section):
    """A mapping with one key: the step's name, which holds its options."""

    @property
    def name(self) -> str:
        return next(iter(self.model_fields_set))

    @property
    def options(self) -> StepOptions:
        options: StepOptions = getattr(self, self.name)
        return options


def _spell_out(entry: Any) -> dict[str, Any]:
    """`name` and `{name: value}` are short for `{name: {option: value}}`."""
    entry = entry if isinstance(entry, dict) else {str(entry): None}
    if len(entry) != 1:
        fix = "Start each step with '- ', and indent its options under its name."
        raise Problem(f"an entry must be one step, not {list(entry)}", fix)
    ((name, value),) = entry.items()
    name = name.lower()
    if name not in OPTIONS:
        raise Problem(f"unknown step '{name}'", suggest(name, OPTIONS))
    shorthand = OPTIONS[name].shorthand
    if value is None:
        return {name: {}}
    return {name: {shorthand: value} if shorthand and not isinstance(value, dict) else value}


if TYPE_CHECKING:
    StepSpec = _Entry
else:
    _fields = {name: (options | None, None) for name, options in OPTIONS.items()}
    StepSpec = Annotated[create_model("Step", __base__=_Entry, **_fields), BeforeValidator(_spell_out)]

"""`benchmark_bin`'s flags as options. The binary validates almost none of them, so this does."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from orchestrator.backends.paddle.nnadapter import nnadapter_devices
from orchestrator.errors import InputError
from orchestrator.models.model import Model, TensorInfo
from orchestrator.runtimes.base import RuntimeOptions
from orchestrator.spec.fields import (
    Count,
    Dtype,
    ExistingPath,
    HostPath,
    Positive,
    Problem,
    Shape,
    Text,
    as_list,
    as_text,
    choose,
    must_exist,
    one_of,
    split_at,
)
from orchestrator.spec.inputs import InputSpec
from orchestrator.spec.playbook import JobSpec

BACKENDS = [
    "arm", "x86", "opencl", "opencl,arm", "opencl,x86", "x86_opencl", "opencl_buffer",
    "nnadapter,arm", "nnadapter,x86", "xpu",
]  # fmt: skip


def _backend(value: Any) -> str:
    """The binary ignores its GPU options unless the accelerator comes first, so `arm,opencl` is turned round."""
    parts = [part.strip().lower() for part in ",".join(map(str, as_list(value))).split(",")]
    if "npu" in parts:
        raise Problem("'npu' is in the binary's help, but it rejects it", "Use nnadapter,arm and set 'accelerator'.")
    return choose(BACKENDS, ",".join(sorted(parts, key=lambda part: part in ("arm", "x86"))))


def _nnadapter_device(value: Any) -> str:
    return choose(nnadapter_devices(), value)


def _properties(value: Any) -> Any:
    text = (
        ";".join(f"{key}={as_text(one)}" for key, one in value.items()) if isinstance(value, dict) else as_text(value)
    )
    if isinstance(text, str) and not all(re.fullmatch(r"\w+=.+", pair) for pair in text.split(";") if pair):
        raise Problem(f"'{text}' is not a list of properties", "Write KEY=VALUE;KEY=VALUE, or a mapping.")
    return text


def _shell_safe(text: str) -> str:
    if not re.fullmatch(r"[\w./-]+", text, re.ASCII):
        raise Problem(f"'{text}' is not safe to give to benchmark_bin", "Use only letters, digits, and . _ - /")
    return text


def _file_name(text: str) -> str:
    if "/" in text or text.startswith((".", "-")):
        raise Problem(f"'{text}' is not a plain file name", "Give just a name; it is kept with the result's artefacts.")
    return text


SafePath = Annotated[Text, AfterValidator(_shell_safe)]
FileName = Annotated[SafePath, AfterValidator(_file_name)]
Properties = Annotated[str, BeforeValidator(_properties)]


class Options(RuntimeOptions):
    profile_option = "enable_op_time_profile"
    model_options = ("model_file", "uncombined_model_dir", "optimized_model_file")
    keeps_its_threads = True

    backend: Annotated[str, BeforeValidator(_backend)] | None = Field(
        None,
        description="`arm`, `x86`, `opencl,arm`, `opencl,x86`, `nnadapter,arm`, `nnadapter,x86`, or another that the "
        "binary knows. Default: from the device's CPU and `accelerator`.",
    )
    threads: Positive | None = Field(None, description="CPU threads, on ARM. Default: 1.")
    power_mode: Annotated[Count, Field(le=5)] | None = Field(
        None, description="0 big cores (default), 1 little, 2 all, 3 unbound, 4 and 5 a random big or little core."
    )
    run_delay: Annotated[float, Field(ge=-1, allow_inf_nan=False)] | None = Field(
        None, description="The pause between inferences, in milliseconds, although the binary's help says seconds."
    )
    cpu_precision: Annotated[str, one_of("fp32", "fp16")] | None = Field(
        None, description="`fp32` or `fp16`. Matters only while a source model is converted."
    )
    gpu_precision: Annotated[str, one_of("fp16", "fp32", "auto")] | None = Field(
        None, description="`fp16` (default), `fp32` or `auto`."
    )
    opencl_tune_mode: Annotated[str, one_of("none", "rapid", "normal", "exhaustive")] | None = Field(
        None, description="`none`, `rapid`, `normal` (default) or `exhaustive`."
    )
    opencl_cache_dir: SafePath | None = Field(None, description="A folder on the device. Default: in the workdir.")
    opencl_kernel_cache_file: FileName | None = Field(None, description="Default: a name for this model and kit.")
    opencl_tuned_file: FileName | None = Field(None, description="Default: a name for this model and kit.")
    nnadapter_device_names: Annotated[list[Annotated[str, BeforeValidator(_nnadapter_device)]], split_at(",")] = Field(
        [], description="Default: the device's `accelerator`."
    )
    nnadapter_context_properties: Properties | None = Field(None, description="`KEY=VALUE;KEY=VALUE`, or a mapping.")
    device_id: Annotated[list[Count], split_at(",")] = Field(
        [], description="Which Ascend chips to use. It is not a flag: orch adds it to the properties."
    )
    enable_memory_profile: bool | None = Field(None, description="Report memory; from v2.12, and it slows the run.")
    memory_check_interval_ms: Positive | None = Field(None, description="Default: 5.")
    enable_op_time_profile: bool | None = Field(None, description="Does nothing: profiling is a build option.")
    show_output_elem: bool | None = Field(None, description="Print every output value to the log.")
    output_data_path: Annotated[list[FileName], split_at(":")] = Field(
        [], description="Keep each output as text under this name, among the artefacts; from v2.13."
    )
    result_path: FileName | None = Field(None, description="Keep a copy of the report under this name.")
    validation_set: SafePath | None = Field(None, description="Any name turns ImageNet validation on; Android only.")
    config_path: ExistingPath | None = Field(
        None, description="The validation settings. The paths in it start from the job's folder on the device."
    )
    optimized_model_file: HostPath | None = Field(
        None, description="Alone: the same as `model`. With a source model: keep the converted file under this name."
    )
    model_file: ExistingPath | None = Field(None, description="With `param_file`, the same as `model`.")
    param_file: ExistingPath | None = Field(None, description="A combined model's weights, under any name.")
    uncombined_model_dir: ExistingPath | None = Field(None, description="The same as `model`.")
    input_shape: Annotated[list[Shape], split_at(":")] = Field([], description="The shapes of `inputs`: `1,3,8,8:1,2`.")
    input_data_path: Annotated[list[ExistingPath], split_at(":")] = Field([], description="The data of `inputs`.")
    input_data_type: Annotated[list[Dtype], split_at(":")] = Field([], description="The dtypes of `inputs`.")
    inputs_as_pasted: bool | None = Field(
        None,
        description="Read the `input_*` options as the binary does: inputs of ones, and an `input_shape` that need not "
        "be the model's. It is not a flag: a [pasted line](#pasted-lines) sets it.",
    )
    warmup: Count | None = Field(None, description="The same as the job's key.")
    repeats: Positive | None = Field(None, description="The same as the job's key.")

    @property
    def weights_file(self) -> Path | None:
        return self.param_file

    def restate(self, spec: JobSpec) -> JobSpec:
        if bool(self.validation_set) != bool(self.config_path):
            raise InputError("'validation_set' and 'config_path' go together", "Give both, or neither.")
        update: dict[str, Any] = {key: getattr(self, key) for key in ("warmup", "repeats")}
        update |= {"model": _model(spec, self), "inputs": _inputs(spec, self)}
        return spec.model_copy(update={key: value for key, value in update.items() if value is not None})

    def restate_model(self, model: Model) -> Model:
        if not (self.inputs_as_pasted and self.input_shape and model.inputs):
            return model
        inputs = [*map(_resized, model.inputs, self.input_shape), *model.inputs[len(self.input_shape) :]]
        if inputs == model.inputs:
            return model
        return replace(model, inputs=inputs, outputs=[replace(info, shape=None) for info in model.outputs or []])


# Options that orch acts on itself, instead of passing them on as they are.
RESTATED = {
    "optimized_model_file", "model_file", "param_file", "uncombined_model_dir",
    "input_shape", "input_data_path", "input_data_type", "inputs_as_pasted", "warmup", "repeats",
}  # fmt: skip


def _model(spec: JobSpec, options: Options) -> Path | str | None:
    sources = [source for source in (spec.model, options.model_file, options.uncombined_model_dir) if source]
    if len(sources) > 1:
        raise InputError("the model is given twice", "Keep one of 'model', 'model_file' and 'uncombined_model_dir'.")
    if sources or options.optimized_model_file is None:
        return sources[0] if sources else None
    try:
        return must_exist(options.optimized_model_file)
    except Problem as problem:
        raise problem.error from problem


def _inputs(spec: JobSpec, options: Options) -> list[InputSpec] | None:
    columns = {"shape": options.input_shape, "data": options.input_data_path, "dtype": options.input_data_type}
    given: dict[str, Any] = {key: values for key, values in columns.items() if values}
    if not given:
        return None
    if spec.inputs:
        raise InputError("the inputs are given twice", "Keep either 'inputs' or the input_* options.")
    if len(set(map(len, given.values()))) > 1:
        raise InputError("the input_* options list different numbers of inputs", "Give each one entry for each input.")
    if options.inputs_as_pasted and not options.input_data_path:
        given["range"] = [(1, 1)] * len(next(iter(given.values())))
    return [InputSpec(**dict(zip(given, row, strict=True))) for row in zip(*given.values(), strict=True)]


def _resized(declared: TensorInfo, shape: tuple[int, ...]) -> TensorInfo:
    """The binary runs any shape. With other channels than the weights have, it silently reads past their end."""
    if declared.shape is None or len(declared.shape) != len(shape):
        return declared
    sizes: list[int | str | None] = [
        size if size == given else None for size, given in zip(declared.shape, shape, strict=True)
    ]
    if len(sizes) == 4:
        channels = 3 if declared.shape[3] in range(1, 5) and declared.shape[1] not in range(1, 5) else 1
        sizes[channels] = declared.shape[channels]
    return replace(declared, shape=tuple(sizes))

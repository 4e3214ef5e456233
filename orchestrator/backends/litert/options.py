"""The `litert` runtime's options."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from orchestrator.backends.litert.ends import as_real_numbers
from orchestrator.backends.tensorflow.tflite import TfliteFile
from orchestrator.plugin import (
    InputError,
    JobSpec,
    Malformed,
    Model,
    Positive,
    Problem,
    RuntimeOptions,
    Text,
    host_path,
    must_exist,
    one_of,
)

PROFILE_RUNS = 10
BUILT_IN_DELEGATES = ("nnapi", "hexagon", "npu")  # These are part of `benchmark_model`.


def _delegate(value: Any, info: ValidationInfo) -> str:
    """A file on the host gives an absolute path. Any other name is left to be found on the device."""
    name = str(value)
    if name.lower() in BUILT_IN_DELEGATES:
        return name.lower()
    if ".so" not in name and not name.endswith(".dylib"):
        fix = f"Name its .so file, or one of {', '.join(BUILT_IN_DELEGATES)}. For the GPU, set 'gpu: true'."
        raise Problem(f"'{name}' is not a delegate", fix)
    path = host_path(value, info)
    return name if "/" not in name and not path.exists() else str(must_exist(path))


def _settings(value: Any) -> Any:
    """On a command line they are one text."""
    if not isinstance(value, str):
        return value
    if not all("=" in word for word in value.split()):
        raise Problem(f"'{value}' is not a list of settings", "Write KEY=VALUE, with spaces between several.")
    return dict(word.split("=", 1) for word in value.split())


class Options(RuntimeOptions):
    profile_option = "profile"

    threads: Positive = Field(1, description="Threads for the operators that run on the CPU.")
    xnnpack: bool = Field(True, description="Run operators on XNNPACK where it can. It is the CPU either way.")
    gpu: bool = Field(False, description="Run on the GPU, leaving to the CPU what it cannot take.")
    gpu_precision: Annotated[str, one_of("fp16", "fp32")] | None = Field(
        None, description="`fp16` (default) or `fp32`."
    )
    delegate: Annotated[str, BeforeValidator(_delegate)] | None = Field(
        None,
        description="A delegate's library: a file on the host, or the name of one in the kit or on the device. "
        "With `benchmark_model`, also `nnapi`, `hexagon` or `npu`.",
    )
    delegate_options: Annotated[dict[str, Text], BeforeValidator(_settings)] = Field(
        {},
        description="The delegate's own settings. For `gpu`, `nnapi`, `hexagon` and `npu`, flags of `benchmark_model`.",
    )
    signature: Text | None = Field(
        None,
        description="The signature to run, whose names the inputs and outputs then have. Default: the first graph.",
    )
    dequantize: bool = Field(
        False, description="Give and check quantized inputs and outputs as the real numbers that they stand for."
    )
    profile: bool = Field(False, description="Time each operator, in a separate session after the timed one.")

    @model_validator(mode="after")
    def _can_all_be_applied(self) -> Options:
        if self.gpu and self.delegate:
            raise Problem("'gpu' and 'delegate' each say where to run", "Keep one of them.")
        if self.delegate_options and not (self.delegate or self.gpu):
            raise Problem("'delegate_options' has no delegate to go to", "Set 'delegate', or remove them.")
        # The CPU computes in fp32 anyway, so a matrix may ask for that while it varies `gpu`.
        if self.gpu_precision == "fp16" and not self.gpu:
            raise Problem("'gpu_precision' does nothing on the CPU", "Set 'gpu: true', or remove it.")
        if self.gpu_precision and self.delegate:
            raise Problem("'gpu_precision' does not reach a delegate", "Set its precision in 'delegate_options'.")
        return self

    @property
    def allows_fp16(self) -> bool:
        return self.gpu and self.gpu_precision != "fp32"

    @property
    def delegate_name(self) -> str | None:
        """A library from the host is pushed under this name."""
        return self.delegate and Path(self.delegate).name

    def restate(self, spec: JobSpec) -> JobSpec:
        if self.delegate and Path(self.delegate).is_absolute():
            return spec.model_copy(update={"files": [*spec.files, Path(self.delegate)]})
        return spec

    def restate_model(self, model: Model) -> Model:
        if self.signature is None and not self.dequantize:
            return model
        if model.format != "tflite":
            name = "dequantize" if self.signature is None else "signature"
            raise InputError(f"'{name}' is for a .tflite file, and {model.path.name} is not one", "Remove it.")
        try:
            model = TfliteFile(model.path).model(self.signature)
        except Malformed as error:
            problem = f"the signature '{self.signature}' of {model.path} is damaged"
            raise InputError(problem, "Copy or export the model again.") from error
        model = replace(model, details={**model.details, "output_names": [one.name for one in model.outputs or []]})
        return as_real_numbers(model) if self.dequantize else model

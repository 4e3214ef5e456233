"""The `onnxruntime` runtime's options."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from orchestrator.backends.onnx.runtime.profile import CPU
from orchestrator.runtimes.base import RuntimeOptions
from orchestrator.spec.fields import Count, Text, as_text, choose, one_of, split_at

PROFILE_RUNS = 10

_PROVIDERS = [
    "CPU", "CUDA", "Tensorrt", "ROCM", "MIGraphX", "OpenVINO", "Dnnl", "Dml", "CoreML", "Nnapi", "Xnnpack", "QNN",
    "ACL", "ArmNN", "CANN", "Rknpu", "VSINPU", "VitisAI", "WebGpu",
]  # fmt: skip
_LEVELS = {"0": "none", "1": "basic", "2": "extended", "99": "all", "disable_all": "none", "disable": "none"}


def _provider(value: Any) -> str:
    """`cuda` is short for `CUDAExecutionProvider`. A full name is passed on even if orch has not heard of it."""
    name = str(as_text(value)).strip()
    if name.endswith("ExecutionProvider"):
        return name
    return choose(_PROVIDERS, name.lower().removesuffix("executionprovider")) + "ExecutionProvider"


def _level(value: Any) -> str:
    word = str(value).lower().removeprefix("ort_").removeprefix("enable_")
    return _LEVELS.get(word, word)


Provider = Annotated[str, BeforeValidator(_provider)]


class Options(RuntimeOptions):
    profile_option = "profile"

    threads: Count | None = Field(None, description="Threads within an operator. Default: ONNX Runtime's choice.")
    inter_op_threads: Count | None = Field(None, description="Operators to run at once. Default: one at a time.")
    optimization: Annotated[str, one_of("none", "basic", "extended", "all"), BeforeValidator(_level)] = Field(
        "all", description="The graph optimisation level: `none`, `basic`, `extended` or `all`."
    )
    providers: Annotated[list[Provider], Field(min_length=1), split_at(",")] = Field(
        [CPU], description="Execution providers, best first: `cuda` or `CUDAExecutionProvider`."
    )
    provider_options: dict[Provider, dict[str, Text]] = Field({}, description="Each provider's own settings.")
    io_binding: bool | None = Field(
        None, description="Keep inputs and outputs in the provider's memory. Default: on for CUDA, TensorRT and ROCm."
    )
    profile: bool = Field(False, description="Time each operator, in a separate session after the timed one.")

    @property
    def profile_runs(self) -> int:
        """Only a profile shows which provider really ran each operator."""
        return PROFILE_RUNS if self.profile else int(self.providers != [CPU])

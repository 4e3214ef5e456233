"""The `onnxruntime` runtime's options."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo

from orchestrator.backends.onnx.runtime.placement import CPU
from orchestrator.runtimes.base import RuntimeOptions
from orchestrator.spec.fields import Count, Problem, Text, as_text, choose, host_path, must_exist, one_of, split_at
from orchestrator.spec.playbook import JobSpec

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


def _entries(value: Any) -> Any:
    """On a command line they are one text. Spaces part them, because values hold commas and semicolons."""
    if not isinstance(value, str):
        return value
    if not all("=" in word for word in value.split()):
        raise Problem(f"'{value}' is not a list of entries", "Write KEY=VALUE, with spaces between several.")
    return dict(word.split("=", 1) for word in value.split())


def _config_value(value: Any) -> Any:
    """ONNX Runtime takes only 1 for true, and would silently take the word for false."""
    return {"true": "1", "false": "0"}.get(text, text) if isinstance(text := as_text(value), str) else value


def _library(value: Any, info: ValidationInfo) -> Path:
    """A file on the host gives an absolute path. Any other bare name is left to be found in the job's folder."""
    path = host_path(value, info)
    if "/" not in as_text(value) and not path.exists():
        return Path(path.name)
    if not must_exist(path).is_file():
        raise Problem(f"{path} is not a file", "Name the library's .so file.")
    return path


Provider = Annotated[str, BeforeValidator(_provider)]
ConfigValue = Annotated[str, BeforeValidator(_config_value)]


class Options(RuntimeOptions):
    profile_option = "profile"
    keeps_its_threads = True

    threads: Count | None = Field(None, description="Threads within an operator. Default: ONNX Runtime's choice.")
    inter_op_threads: Count | None = Field(None, description="Operators to run at once. Default: one at a time.")
    optimization: Annotated[str, one_of("none", "basic", "extended", "all"), BeforeValidator(_level)] = Field(
        "all", description="The graph optimisation level: `none`, `basic`, `extended` or `all`."
    )
    providers: Annotated[list[Provider], Field(min_length=1), split_at(",")] = Field(
        [CPU], description="Execution providers, best first: `cuda` or `CUDAExecutionProvider`."
    )
    provider_options: dict[Provider, dict[str, Text]] = Field({}, description="Each provider's own settings.")
    session_config: Annotated[dict[str, ConfigValue], BeforeValidator(_entries)] = Field(
        {}, description="Session configuration entries, such as `{session.intra_op.allow_spinning: 0}`."
    )
    custom_op_libraries: Annotated[list[Annotated[Path, BeforeValidator(_library)]], split_at(",")] = Field(
        [], description="Libraries of custom operators: files on the host, or the names of files in the device's kit."
    )
    io_binding: bool | None = Field(
        None, description="Keep inputs and outputs in the provider's memory. Default: on for CUDA, TensorRT and ROCm."
    )
    profile: bool = Field(False, description="Time each operator, in a separate session after the timed one.")

    def restate(self, spec: JobSpec) -> JobSpec:
        from_host = [path for path in self.custom_op_libraries if path.is_absolute()]
        return spec.model_copy(update={"files": [*spec.files, *from_host]}) if from_host else spec

    @property
    def library_names(self) -> list[str]:
        """Of the custom operators' libraries, in the job's folder."""
        return [path.name for path in self.custom_op_libraries]

    @property
    def profile_runs(self) -> int:
        """Only a profile shows which provider really ran each operator."""
        return PROFILE_RUNS if self.profile else int(self.providers != [CPU])

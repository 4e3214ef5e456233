"""The partition file, which lists the operators that the converter must keep off an NPU."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from orchestrator.backends.paddle.runtime.options import Options
from orchestrator.backends.paddle.steps import PARTITION_FILE_VARIABLES, PARTITION_TEXT_VARIABLE
from orchestrator.devices.bundle.files import File, Tree
from orchestrator.errors import JobError
from orchestrator.runtimes.base import Job

_ADD_IT = "Add it to the job's 'files', and give its name alone"
# The converter makes these out of a model's own operators before it divides the model.
_FUSED = ["fc", "calib"] + [
    f"fusion_elementwise_{kind}_activation" for kind in ("add", "sub", "mul", "div", "min", "max", "pow", "floordiv")
]
_ELEMENTWISE = re.compile(r"(?:fusion_)?elementwise_([a-z]+)(?:_activation)?")
# What an operator becomes in NNAdapter, where that is not just its name in capitals, with a version or without.
_BECOMES = {
    "batch_norm": "BATCH_NORMALIZATION", "group_norm": "GROUP_NORMALIZATION", "layer_norm": "LAYER_NORMALIZATION",
    "instance_norm": "INSTANCE_NORMALIZATION", "norm": "LP_NORMALIZATION",
    "conv2d": "CONV_2D", "depthwise_conv2d": "CONV_2D", "conv2d_transpose": "CONV_2D_TRANSPOSE",
    "deformable_conv": "DEFORMABLE_CONV_2D",
    "pool2d": "AVERAGE_POOL_2D MAX_POOL_2D ADAPTIVE_AVERAGE_POOL_2D ADAPTIVE_MAX_POOL_2D",
    "fc": "MAT_MUL ADD RESHAPE", "mul": "MAT_MUL RESHAPE", "matmul": "MAT_MUL", "bmm": "MAT_MUL",
    "scale": "MUL ADD", "dropout": "MUL", "sqrt": "POW", "cumsum": "CUM_SUM",
    "calib": "QUANTIZE DEQUANTIZE", "silu": "SWISH", "logical_and": "AND", "logical_not": "NOT",
    "greater_than": "GREATER", "less_than": "LESS", "expand": "EXPAND TILE",
    "fill_constant": "FILL", "fill_any_like": "FILL_LIKE", "fill_zeros_like": "FILL_LIKE",
    "fill_constant_batch_size_like": "FILL_LIKE", "flatten": "FLATTEN RESHAPE", "flatten_contiguous_range": "FLATTEN",
    "nearest_interp": "RESIZE_NEAREST", "bilinear_interp": "RESIZE_LINEAR", "lookup_table": "GATHER",
    "multiclass_nms": "NON_MAX_SUPPRESSION", "pad2d": "PAD", "pad3d": "PAD", "shuffle_channel": "CHANNEL_SHUFFLE",
    "strided_slice": "SLICE",
}  # fmt: skip


def refusal(refused: Collection[str], stdout: str, operators: Iterable[str]) -> JobError:
    """A HAL refuses operations by NNAdapter's names, and the partition file takes only Paddle's."""
    dumped = re.findall(r"^(\w+):.*:", stdout.partition("subgraph operators:")[2], re.MULTILINE)
    culprits = [name for name in dict.fromkeys(dumped or [*operators, *_FUSED]) if _operations_of(name) & {*refused}]
    names = ", ".join(culprits) or "the Paddle operators that they come from"
    fix = (
        f"Keep these on the CPU: {names}. List them, one to a line, in one of the job's 'files', and name it in the "
        f"variable {PARTITION_FILE_VARIABLES[0]}. It is read while a source model is converted."
    )
    return JobError("bad-model", f"the NPU's HAL refused {', '.join(refused)}", fix)


def _operations_of(operator: str) -> set[str]:
    if elementwise := _ELEMENTWISE.fullmatch(operator):
        return {elementwise[1].upper().replace("FLOORDIV", "FLOOR_DIV")}
    plain = operator if operator == "relu6" else re.sub(r"(_v)?\d$", "", operator)
    return set(_BECOMES.get(plain, plain.upper()).split())


def partition_variables(env: Mapping[str, str]) -> list[tuple[str, str]]:
    """The variable was renamed in v2.12, so the binary gets the file under both names."""
    path = _named_file(env)
    return [(name, path) for name in PARTITION_FILE_VARIABLES] if path else []


def partitioned_on_the_host(job: Job[Options], env: Mapping[str, str], files: Tree) -> Job[Options]:
    """The job with its `paddle-opt` step told what the device's converter would have been told."""
    if not any(step.name == "paddle-opt" for step in job.spec.prepare):
        return job
    text = env.get(PARTITION_TEXT_VARIABLE, "")
    if path := _named_file(env):
        if not isinstance(file := files.get(posixpath.normpath(path)), File):
            problem = f"paddle-opt converts on the host, where the partition file {path} is not among the job's files"
            raise JobError("build-failed", problem, f"{_ADD_IT}.")
        text = file.source.read_text(errors="replace") or text
    steps = list(job.spec.prepare)
    for position, step in enumerate(steps):
        if step.name == "paddle-opt":
            lines = [*dict(step.options)["cpu_operators"], *text.split()]
            steps[position] = replace(step, options=step.options.model_copy(update={"cpu_operators": lines}))
    return replace(job, spec=job.spec.model_copy(update={"prepare": steps}))


def partition_warnings(job: Job[Options], env: Mapping[str, str], files: Tree) -> list[str]:
    """The binary passes over a partition file in silence if it is missing, or if there is nothing to convert."""
    path = _named_file(env)
    if path and job.model.format == "nb" and not job.build:
        return [f"the partition file {path} has no effect on a model that is already converted"]
    if path and not path.startswith(("/", "..")) and posixpath.normpath(path) not in files:
        return [f"the partition file {path} is not in the job's folder, so it has no effect. {_ADD_IT}"]
    return []


def _named_file(env: Mapping[str, str]) -> str | None:
    return next(filter(None, map(env.get, PARTITION_FILE_VARIABLES)), None)

"""The host's side of the Python agent: packing it with a job, and reading what it reports."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE, File, Inline, Tree
from orchestrator.devices.bundle.trees import archive_of
from orchestrator.devices.facts import python_of, runs_the_agent
from orchestrator.devices.shell import quote_path
from orchestrator.errors import JobError, NotApplicable
from orchestrator.lazy import Array
from orchestrator.models.data import tensors
from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model
from orchestrator.results.statistics import latency_of
from orchestrator.results.types import Failure, Output
from orchestrator.runtimes.agent_code import agent_archive
from orchestrator.runtimes.base import Job, Measurement, Target
from orchestrator.runtimes.failures import last_words, process_failure, quoting
from orchestrator.runtimes.long_launch import LONG_LAUNCH

MODEL = f"{PRIVATE}/model"  # This part of a job's folder holds the model's files.
ENVIRONMENT = f"{PRIVATE}/python"
PUSHED_PYTHON = f"{ENVIRONMENT}/bin/python3"

Milliseconds = Annotated[float, Field(ge=0, le=1e12)]


class _Tensor(BaseModel):
    name: str | None
    dtype: str
    shape: list[int]
    file: Annotated[str, Field(pattern=r"^output-\d+\.bin$")] | None = None


class _Report(BaseModel):
    init_ms: Milliseconds
    first_ms: Milliseconds
    samples_ms: Annotated[list[Milliseconds], Field(min_length=1)]
    outputs: list[_Tensor] = []


class _Envelope(BaseModel):
    versions: dict[str, str] = {}
    peak_memory_mb: float | None = None
    error: Failure | None = None
    report: _Report | None = None


def has_python(target: Target) -> bool:
    return target.device.spec.portable_python is not None or runs_the_agent(target.facts)


def agent_bundle(
    target: Target, description: dict[str, Any], files: Tree, python: str | None = None, environment: Path | None = None
) -> Bundle:
    """A bundle in which the agent runs the job that `description` describes. An `environment` brings its own Python."""
    spec = target.device.spec
    files = {f"{PRIVATE}/agent.pyz": File(agent_archive(description.get("engine", ""))), **files}
    files[f"{PRIVATE}/job.json"] = Inline(json.dumps({"schema": 1, **description}, indent=1).encode())
    if python is None and environment is None and spec.portable_python:
        environment = archive_of(spec.portable_python)
    if environment:
        python = PUSHED_PYTHON
        files[ENVIRONMENT] = File(environment, unpack=True)
    elif python is None and not has_python(target):
        if spec.python:
            problem = f"'{spec.python}' does not start on the device, or is older than Python 3.7"
            raise JobError("missing-library", problem, "Correct the device's 'python' in the inventory.")
        fix = "Name one in the device's 'python', or push one with 'portable_python'."
        raise NotApplicable("not-applicable", "the job needs Python 3.7 or later, and the device has none", fix)
    return Bundle(
        f'"${{orch_python:-python3}}" -B {PRIVATE}/agent.pyz', files, python=quote_path(python or python_of(spec))
    )


def program_bundle(
    target: Target, argv: list[str], files: Tree, before: Sequence[str] = (), after: Sequence[str] = ()
) -> Bundle:
    """A bundle that runs a vendor's program: under the agent where there is Python, else under the supervisor alone."""
    bundle = Bundle(shlex.join(argv), files)
    if has_python(target):  # The plain command stays, for people to read and for a replay on a device without Python.
        bundle = agent_bundle(target, {"program": argv}, files)
        bundle.command = f'if [ -z "$orch_python" ]; then\n{shlex.join(argv)}\nelse {bundle.command}; fi'
    surround(bundle, before, after)
    bundle.programs.append(argv[0].removeprefix("./"))
    return bundle


def surround(bundle: Bundle, before: Sequence[str], after: Sequence[str]) -> None:
    """Put shell lines around a bundle's command. Those after it do not change its exit status."""
    bundle.command = "\n".join([*before, bundle.command, "status=$?", *after, "exit $status"])


def measured_memory(launch: LaunchFiles) -> float | None:
    """The program's peak in MB, if the agent could measure it."""
    peak = launch.envelope.get("peak_memory_mb")
    return peak if isinstance(peak, float) else None


def engine_bundle(
    job: Job[Any], target: Target, engine: str, python: str | None = None, environment: Path | None = None, **more: Any
) -> Bundle:
    """A bundle in which the agent times the job's model in an engine.

    `engine` is a plug-in's "package.module:Class", or a module of `device_agents.engines`. It finds `more` in its job.
    """
    files = model_files(job.model)
    description = {
        "engine": engine,
        "model": next(iter(files)),
        "model_files": list(files),
        "inputs": [_describe(one, position) for position, one in enumerate(job.inputs)],
        "warmup": job.spec.warmup,
        "repeats": job.spec.repeats,
        "duration": job.spec.duration,
        "timeout": job.spec.deadline_s,
        "options": job.options.model_dump(mode="json"),
        **more,
    }
    files |= {f"{PRIVATE}/input-{position}.bin": File(one.raw_file()) for position, one in enumerate(job.inputs)}
    if job.spec.duration:
        files[LONG_LAUNCH] = Inline(b"")
    return agent_bundle(target, description, files, python, environment)


def model_files(model: Model) -> Tree:
    return {f"{MODEL}/{name}": File(path) for name, path in model.files.items()}


def read_engine_report(launch: LaunchFiles) -> Measurement:
    """The timings and outputs that the agent reported. Raises the error that it reported instead."""
    try:
        envelope = _Envelope.model_validate(launch.envelope)
    except ValidationError as error:
        problem = f"the agent's report is not valid: {error.errors()[0]['loc']}: {error.errors()[0]['msg']}"
        raise JobError("incomplete-output", problem, f"See {launch.folder}.") from error
    if envelope.error:
        # A vendor's library prints its reason before the agent prints the traceback of the call that failed.
        said = last_words(launch.stderr.partition("Traceback (")[0]) if envelope.error.code == "crashed" else ""
        raise JobError(envelope.error.code, quoting(envelope.error.message, said), envelope.error.fix)
    if launch.exit_status != 0:
        raise process_failure(launch, "the agent")
    if (report := envelope.report) is None:
        raise JobError("incomplete-output", "the agent ended without a report", f"See {launch.folder}.")
    measurement = Measurement(
        latency=latency_of(report.samples_ms, init=report.init_ms, first=report.first_ms),
        samples_ms=report.samples_ms,
        peak_memory_mb=envelope.peak_memory_mb,
        versions=envelope.versions,
    )
    for tensor in report.outputs:
        output, array = _read_output(tensor, launch.folder)
        measurement.outputs.append(output)
        measurement.tensors.append(array)
    return measurement


def _read_output(tensor: _Tensor, folder: Path) -> tuple[Output, Array | None]:
    if tensor.file is None:
        return Output(name=tensor.name, dtype=tensor.dtype, shape=tensor.shape, count=math.prod(tensor.shape)), None
    try:
        array = tensors.read_raw(folder / tensor.file, tensor.dtype, tensor.shape)
    except (OSError, ValueError, TypeError, AttributeError, SyntaxError, OverflowError) as error:
        problem = f"output '{tensor.name}' did not come back whole: {error}"
        raise JobError("incomplete-output", problem, "Check the device's free space.") from error
    return tensors.summarise(tensor.name, array), array


def _describe(one: Input, position: int) -> dict[str, Any]:
    """`storage` is a dtype that plain numpy can read the file as."""
    dtype = one.array().dtype if one.dtype == "string" else tensors.numpy_dtype(one.dtype)
    storage = dtype.str if dtype.type.__module__ == "numpy" else f"uint{8 * dtype.itemsize}"
    file = f"{PRIVATE}/input-{position}.bin"
    return {"name": one.name, "dtype": one.dtype, "storage": storage, "shape": one.shape, "file": file}

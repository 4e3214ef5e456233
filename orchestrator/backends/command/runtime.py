"""The `command` runtime: any program, on any device, with or without Python."""

from __future__ import annotations

import json
import re
from typing import Any

from pydantic import ConfigDict

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import Tree, gather
from orchestrator.errors import InputError
from orchestrator.models.reading.opening import model_path
from orchestrator.runtimes.base import Binding, Job, Measurement, Runtime, RuntimeOptions, Target
from orchestrator.runtimes.failures import process_failure
from orchestrator.spec.inventory import Device


class Options(RuntimeOptions):
    """Any name is allowed. Each reaches the command as a variable."""

    model_config = ConfigDict(extra="allow")


class Command(Runtime[Options]):
    name = "command"
    options_type = Options
    default_launches = 1  # A command may have side effects.

    def check(self, job: Job[Options], device: Device) -> None:
        if not (job.spec.command or "").strip():
            raise InputError("the command runtime needs a 'command'", "Add one, such as: command: sh run.sh")
        if job.spec.model is not None:
            gather([model_path(job.spec.model)])

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        env = {"ORCH_WARMUP": str(job.spec.warmup), "ORCH_REPEATS": str(job.spec.repeats)}
        values: dict[str, Any] = {f"dims.{name}": size for name, size in job.spec.dims.items()}
        values |= {name: label for name, label in job.params.items() if name == "variant"} | dict(job.options)
        env |= {f"ORCH_OPT_{re.sub('[^A-Z0-9]', '_', name.upper())}": _text(value) for name, value in values.items()}
        files: Tree = {}
        if job.spec.model is not None:  # The model is not read, since only the command need understand its format.
            files = gather([model_path(job.spec.model)])
            env["ORCH_MODEL"] = next(iter(files))
        command = job.spec.command or ""
        # Only a program that the command starts with is certain to run, and to see the job's own variables.
        first = re.fullmatch(r"\s*(?:\./|(?=[\w.-]+/))([\w./-]+)(?: [^\n|&;]*)?\s*", command)
        programs = [first[1]] if first and first[1] in target.files_for(job) else []
        return Binding(job, Bundle(command, files, list(env.items()), programs=programs), _read)


def _read(launch: LaunchFiles) -> Measurement:
    if launch.exit_status != 0:
        raise process_failure(launch, "the command")
    return Measurement()


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)

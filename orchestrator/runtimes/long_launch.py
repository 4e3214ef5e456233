"""The host's side of what the agent measures over a long stretch: latency by window, and power."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE
from orchestrator.errors import JobError
from orchestrator.results.types import Latency, Launch, Power, Window
from orchestrator.spec.playbook import JobSpec

LONG_LAUNCH = f"{PRIVATE}/long-launch"  # With this file, the supervisor reads the sensors once in each window.
NO_SENSOR = "the device has no power sensor that orch can read"
NO_AGENT = "only a model that runs in the Python agent is measured"


class _Long(BaseModel):
    latency_ms: Latency
    windows: Annotated[list[Window], Field(min_length=2)]


class _NoPower(BaseModel):
    reason: str


class _Report(BaseModel):
    long: _Long | None = None
    power: Power | _NoPower | None = None


def note_long_launch(record: Launch, files: LaunchFiles) -> None:
    """Adds what the agent measures for any engine, so that no runtime has to pass it on."""
    if "report" not in files.envelope:
        record.why_no_power = NO_AGENT
        return
    try:
        report = _Report.model_validate(files.envelope["report"])
    except ValidationError as error:
        problem = f"the agent's windows or power are not valid: {error.errors()[0]['msg']}"
        raise JobError("incomplete-output", problem, f"See {files.folder}.") from error
    if report.long:
        record.latency_ms = record.latency_ms.model_copy(update=report.long.latency_ms.model_dump(exclude_none=True))
        record.windows = report.long.windows
        record.inferences = sum(window.inferences for window in record.windows)
    if isinstance(report.power, Power):
        record.power = report.power
    else:
        record.why_no_power = report.power.reason if report.power else NO_SENSOR


def require_long_launch(spec: JobSpec, bundle: Bundle, runtime: str) -> None:
    """Only the binding tells whether the agent will time the job, or a vendor's program."""
    if spec.duration and LONG_LAUNCH not in bundle.files:
        program = bundle.programs[0] if bundle.programs else "a program of its own"
        problem = f"{runtime} would run {program} on this device, which cannot time a 'duration'"
        fix = "Use 'repeats', or run the model through the runtime's Python package, with no such program in the kit."
        raise JobError("unsupported-option", problem, fix)

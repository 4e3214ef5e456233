"""What a runtime is: it turns a job into a bundle, and a launch's files into a measurement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle import Bundle
from orchestrator.devices.files import Tree
from orchestrator.lazy import Array
from orchestrator.models.inputs import Input
from orchestrator.models.model import Model
from orchestrator.results.types import Facts, Latency, Layer, LayerValues, Output, Placement, PlacementEvidence
from orchestrator.spec.inventory import Device
from orchestrator.spec.playbook import JobSpec
from orchestrator.spec.section import Section

O = TypeVar("O", bound=Section)  # noqa: E741


@dataclass(frozen=True)
class Job(Generic[O]):
    """A job with its parameters chosen and everything that it names read and checked."""

    name: str
    params: dict[str, Any]
    spec: JobSpec
    options: O
    files: Tree
    source: Model | None = None
    inputs: list[Input] = field(default_factory=list)

    @property
    def model(self) -> Model:
        assert self.source is not None, "only runtimes that need a model ask for it"
        return self.source


@dataclass(frozen=True)
class Target:
    """The device that a job is about to run on."""

    device: Device
    facts: Facts
    kit: Tree
    toolchain: Callable[[str], Path]  # the Python of a vendor's environment on the host, made on first need
    probed: str | None = None  # what the runtime's survey or probe printed, once it has run

    def has(self, name: str, job: Job[Any]) -> bool:
        """Whether the kit or the job's own files hold this."""
        return name in self.kit or name in job.files


@dataclass(frozen=True)
class Probe:
    """A program of the kit whose output a runtime needs before it can write its launch line."""

    program: str
    argument: str


@dataclass
class Measurement:
    """What one launch showed."""

    latency: Latency = field(default_factory=Latency)
    samples_ms: list[float] = field(default_factory=list)
    peak_memory_mb: float | None = None
    outputs: list[Output] = field(default_factory=list)
    tensors: list[Array | None] = field(default_factory=list)  # one for each output, where its values came back
    placement: Placement = "unknown"
    evidence: PlacementEvidence = field(default_factory=PlacementEvidence)
    profile: list[Layer] = field(default_factory=list)
    layer_values: list[LayerValues] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    launch_details: dict[str, Any] = field(default_factory=dict)  # the few that differ from launch to launch
    versions: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class Runtime(ABC, Generic[O]):
    name: ClassVar[str]
    options_type: type[O]
    formats: ClassVar[tuple[str, ...]] = ()  # the model formats that it runs; none if it needs no model
    default_launches: ClassVar[int] = 3
    makes_inputs: ClassVar[bool] = False  # on the device, if neither the model's file nor the job describes them

    def takes_option(self, name: str) -> bool:
        return name in self.options_type.model_fields

    def restate(self, spec: JobSpec, options: O) -> JobSpec:
        """Fold into the job those of the vendor's options that mean the same as a job key."""
        return spec

    def weights_file(self, options: O) -> Path | None:
        """A combined model's second file, if an option names it."""
        return None

    def admit(self, job: Job[O], device: Device, facts: Facts) -> None:
        """Raise `NotApplicable` for a device of the wrong kind, before anything is built for it."""

    def accelerator(self, job: Job[O], device: Device, facts: Facts | None) -> str | None:
        """The row of the accelerator table that the job uses, if any. `facts` is `None` while planning."""
        return None

    def build_target(self, job: Job[O], device: Device, facts: Facts | None) -> str | None:
        """What a conversion for this job should target if its step does not say. `None` if not yet known."""
        return None

    def survey(self, job: Job[O], target: Target) -> Bundle | None:
        """A command whose output decides how the model is prepared. May raise `NotApplicable`."""
        return None

    def adapt(self, job: Job[O], target: Target) -> Job[O]:
        """The job to prepare, now that `target.probed` holds the survey's output."""
        return job

    def probe(self, job: Job[O], target: Target) -> Probe | None:
        return None

    def preflight(self, job: Job[O], target: Target) -> list[str]:
        """Raise `JobError` for what is certain to fail on this device, and return warnings about the rest."""
        return []

    def check(self, job: Job[O], device: Device) -> None:
        """Raise `InputError` for what is wrong whatever the device turns out to be."""

    @abstractmethod
    def bundle(self, job: Job[O], target: Target) -> Bundle:
        """The runtime's own files and command. Raises `NotApplicable` if the device is of the wrong kind."""

    @abstractmethod
    def measure(self, job: Job[O], target: Target, launch: LaunchFiles) -> Measurement:
        """Read a launch that ended before its deadline. Raises `JobError` if it failed."""

"""What a runtime is: it turns a job into a bundle, and a launch's files into a measurement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle import Bundle
from orchestrator.devices.files import Tree
from orchestrator.models.inputs import Input
from orchestrator.models.model import Model
from orchestrator.models.tensors import Array
from orchestrator.results.types import Facts, Latency, Layer, Output, Placement, PlacementEvidence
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
    versions: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class Runtime(ABC, Generic[O]):
    name: ClassVar[str]
    options_type: type[O]
    formats: ClassVar[tuple[str, ...]] = ()  # the model formats that it runs; none if it needs no model
    default_launches: ClassVar[int] = 3

    def takes_option(self, name: str) -> bool:
        return name in self.options_type.model_fields

    def check(self, job: Job[O], device: Device) -> None:
        """Raise `InputError` for what is wrong whatever the device turns out to be."""

    @abstractmethod
    def bundle(self, job: Job[O], target: Target) -> Bundle:
        """The runtime's own files and command. Raises `NotApplicable` if the device is of the wrong kind."""

    @abstractmethod
    def measure(self, job: Job[O], target: Target, launch: LaunchFiles) -> Measurement:
        """Read a launch that ended before its deadline. Raises `JobError` if it failed."""

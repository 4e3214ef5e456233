"""What a runtime is: it checks a job, may ask a device one question, and binds the job to that device."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, TypeVar

from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import Tree
from orchestrator.devices.provision.choice import Wanted
from orchestrator.lazy import Array
from orchestrator.models.building.build import Build
from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model
from orchestrator.results.types import Facts, Latency, Layer, LayerValues, Output, Placement, PlacementEvidence
from orchestrator.spec.inventory import Device
from orchestrator.spec.playbook import JobSpec
from orchestrator.spec.section import Section


class RuntimeOptions(Section):
    """A job's `options:`."""

    profile_option: ClassVar[str | None] = None  # `orch bench --profile` turns this one on.
    model_options: ClassVar[tuple[str, ...]] = ()  # These may name the model in place of the job's key.
    # A matrix of only such runtimes leaves each its default `threads`, as the first release did, so baselines hold.
    keeps_its_threads: ClassVar[bool] = False

    @classmethod
    def takes(cls, name: str) -> bool:
        return name in cls.model_fields or cls.model_config.get("extra") == "allow"

    @property
    def weights_file(self) -> Path | None:
        """The model's second file, if an option names it."""
        return None

    def restate(self, spec: JobSpec) -> JobSpec:
        """Fold into the job those of the vendor's options that mean the same as a job key."""
        return spec

    def restate_model(self, model: Model) -> Model:
        """The model as these options would have it read, before the job's inputs are matched to it."""
        return model


O = TypeVar("O", bound=RuntimeOptions)  # noqa: E741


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
    reference: Model | None = None  # `check.reference` names it.
    # These are set once the model has been prepared.
    build: Build | None = None
    roundings: tuple[str, ...] = ()  # The job asked for this arithmetic: "int8" or "fp16".

    @property
    def model(self) -> Model:
        assert self.source is not None, "only runtimes that need a model ask for it"
        return self.source


@dataclass(frozen=True)
class Target:
    """The device that a job is about to run on, and what the host can make for it."""

    device: Device
    facts: Facts
    pick_kit: Callable[[Accelerator | None], Tree]
    # It gives the job with its model in one of the runtime's formats. A step with no target builds for the one given.
    prepare: Callable[[Job[Any], str | None], Job[Any]]
    toolchain: Callable[[str], Path]  # It gives the Python of a toolchain, which is installed on first need.
    # It gives the environment that the agent is to run in, if any. It raises `JobError` if none can be had.
    provision: Callable[[Wanted], Path | None]

    def files_for(self, job: Job[Any], accelerator: Accelerator | None = None) -> Tree:
        """What the job's folder will hold besides the runtime's own files."""
        return {**self.pick_kit(accelerator), **job.files}


@dataclass(frozen=True)
class Question:
    """A shell command whose output a runtime needs. It runs with the job's files and variables."""

    command: str
    setup: Sequence[str] = ()
    # The command only asks this program about itself. The program must be pushed first, and only preflight can say
    # whether that is safe, so the job is bound once without the answer. It is not asked if the job lacks the program.
    program: str | None = None


@dataclass
class Measurement:
    """What one launch showed."""

    latency: Latency = field(default_factory=Latency)
    samples_ms: list[float] = field(default_factory=list)
    throughput_per_s: float | None = None  # It is given where inferences overlap, so that latency does not tell it.
    peak_memory_mb: float | None = None
    outputs: list[Output] = field(default_factory=list)
    tensors: list[Array | None] = field(default_factory=list)  # An output whose values did not come back has None.
    why_no_tensors: str = "the runtime does not return these outputs' values"  # It is told if none can be compared.
    placement: Placement = "unknown"
    evidence: PlacementEvidence = field(default_factory=PlacementEvidence)
    # The runtime knows that its floats ran so. Otherwise the accuracy check goes by the placement.
    precision: Literal["float", "fp16"] | None = None
    profile: list[Layer] = field(default_factory=list)
    layer_values: list[LayerValues] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    launch_details: dict[str, Any] = field(default_factory=dict)  # These differ from launch to launch.
    versions: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Binding:
    """A job fitted to one device. Whatever the runtime worked out on the way travels in `read`."""

    job: Job[Any]  # It is the one that `Target.prepare` gave, with the model that will run.
    bundle: Bundle
    # It reads a launch that ended before its deadline, and raises `JobError` if the launch failed.
    read: Callable[[LaunchFiles], Measurement]
    accelerator: Accelerator | None = None
    # It raises `JobError` for what is certain to fail on this device, and returns warnings about the rest.
    preflight: Callable[[], list[str]] = list
    # A data set needs these two of a runtime that converts tensors on the host: the inputs as the engine gets them,
    # each made by `converted`, and what `read` does to the output at a position.
    fed: Sequence[Input] | None = None
    restore: Callable[[int, Array], Array] = lambda _, output: output

    @property
    def fed_inputs(self) -> Sequence[Input]:
        return self.job.inputs if self.fed is None else self.fed


class Runtime(ABC, Generic[O]):
    """One way of running a job. It keeps no state, and does no device I/O."""

    name: ClassVar[str]
    options_type: type[O]
    formats: ClassVar[tuple[str, ...]] = ()  # It runs models in these formats, or needs no model if there are none.
    default_launches: ClassVar[int] = 3
    makes_inputs: ClassVar[bool] = False  # The device makes them up if neither the model nor the job describes them.

    def check(self, job: Job[O], device: Device) -> None:
        """Before any device is touched, raise `InputError` for what is wrong whatever this one turns out to be."""

    def ask(self, job: Job[O], target: Target) -> Question | None:
        """What `bind` must know that the device's facts do not say. May raise `NotApplicable`."""
        return None

    @abstractmethod
    def bind(self, job: Job[O], target: Target, answer: str | None) -> Binding:
        """`answer` is what the question printed. Raises `NotApplicable` if the device is of the wrong kind."""

"""What a backend offers to `orch tune`, and what it is told in order to choose."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from orchestrator.models.model import Model
from orchestrator.results.types import Facts
from orchestrator.spec.inventory import Device

Precision = Literal["float", "fp16", "int8"]


@dataclass(frozen=True)
class ModelOnDevice:
    model: Model
    device: Device
    facts: Facts
    accelerators: Collection[str] = ()  # These were found on the device, or its inventory names them.
    kit: Collection[str] = ()  # These are the names of the files that its kit gives every job.
    calibration: str | None = None  # It is the value for a step's `calibration`, if there are samples.


@dataclass(frozen=True)
class Candidate:
    """One way to run a model. It is left out if no steps lead from the model to it."""

    runtime: str
    name: str = "float"  # It becomes the result's `variant`, so it must differ from the runtime's other candidates.
    precision: Precision = "float"  # This is the coarsest arithmetic that it adds. A finer one wins a tie.
    prepare: Sequence[str | Mapping[str, Any]] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    threaded: bool = False  # It is tried with several values of the option `threads`, and on the fastest cores.

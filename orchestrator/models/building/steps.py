"""What a backend says about a step, which turns one model into another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.steps import StepOptions


@dataclass(frozen=True)
class Step:
    """A conversion from one format of models to another, or to the same one."""

    name: str
    takes: str
    gives: str
    tool: Tool
    options_type: type[StepOptions] = StepOptions
    # An exact step must keep the outputs, a lossy one rounds them, and after a free one the model is a new model.
    effect: Literal["exact", "lossy", "free"] = "exact"
    also_takes: tuple[str, ...] = ()  # Its tool reads these formats too, with no conversion before it.
    needs_shapes: bool = False
    # The worker gets the inputs' data and returns `outputs`, for a format that only its own process can simulate.
    runs_its_output: bool = False
    # The way round a crash of the tool, by the operator that is known to cause it.
    known_crashes: Mapping[str, str] = field(default_factory=dict)

    # Each of these is also given the step's options, as an instance of `options_type`.
    # It raises `InputError` while the run is planned, for what would otherwise fail with a device waiting.
    check: Callable[[Model, Any], None] = lambda _source, _options: None
    # It picks another tool where the options rule out `tool`.
    other_tool: Callable[[Any], Tool | None] = lambda _options: None
    # It gives notes for the user on the model that was built.
    review: Callable[[Model, Any], list[str]] = lambda _built, _options: []
    # It gives an input in the form that the built model takes.
    adapt: Callable[[Input, Any], Input] = lambda one, _options: one
    # It gives the inputs whose shapes the calibration samples must have.
    calibrates_on: Callable[[list[Input], Any], list[Input]] = lambda inputs, _options: inputs
    # It gives the newest ONNX opset that the tool reads, which exporters earlier in the route then keep to.
    newest_opset: Callable[[Any], int | None] = lambda _options: None
    # It names the arithmetic that the step brings in, "int8" or "fp16", which loosens the check of the outputs.
    rounding: Callable[[Any], str | None] = lambda _options: None

    @property
    def sources(self) -> tuple[str, ...]:
        return self.takes, *self.also_takes

"""Taking a model along its route, one cached and checked step at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.errors import InputError, JobError
from orchestrator.lazy import np
from orchestrator.models.building.layouts import in_source_layout, layout_notes, with_new_layouts
from orchestrator.models.building.matching import InputMatcher, ModelWithInputs
from orchestrator.models.building.route import PlannedStep
from orchestrator.models.checking.agreement import TOLERANCES, Agreement
from orchestrator.models.checking.detections import compare_with_detections, detection_axes
from orchestrator.models.checking.reference import NoReference, outputs_of, reference_outputs
from orchestrator.models.data.calibration import calibration_samples
from orchestrator.models.model import Model
from orchestrator.models.reading.opening import open_model
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.models.toolchains.request import input_fields, model_fields, option_fields
from orchestrator.models.toolchains.tools import ToolFailed, ToolResult, call
from orchestrator.results.types import BuildStep
from orchestrator.spec.steps import Calibrated

STEP_TOLERANCE = TOLERANCES["fp16"]  # Beyond this, a step has changed the outputs.


@dataclass(frozen=True)
class Build:
    result: ModelWithInputs
    # The result should match this model's outputs: the source, or what the last free step made.
    origin: ModelWithInputs
    steps: list[BuildStep]


@dataclass(frozen=True)
class Builder:
    matcher: InputMatcher
    toolchains: Toolchains
    log_folder: Path  # A step that fails leaves its log here.
    on_step: Callable[[str], None]
    check: bool = True

    def build(self, model: Model, route: Sequence[PlannedStep]) -> Build:
        current = origin = self.matcher.first(model, route)
        records = []
        for planned in route:
            self.on_step(f"preparing: {planned.name}")
            outcome = self._call(planned, current)
            built = self.matcher.carry(
                current, self._open(planned, outcome), planned, outcome.report.get("renamed", {})
            )
            if current.model.inputs is None:  # Only its conversion tells what such a model takes.
                loaded = replace(current.model, loading=planned.options.for_worker())
                current = origin = replace(built, model=loaded)
            built = with_new_layouts(built, outcome.report)
            record = BuildStep(step=planned.name, options=planned.settings, versions=outcome.versions)
            record.cached = outcome.cached
            record.details = outcome.report.get("details", {})
            record.notes = [*outcome.report.get("notes", []), *planned.step.review(built.model, planned.options)]
            record.notes += layout_notes(outcome.report)
            if self.check:
                self._check(planned, current, built, outcome, record)
            records.append(record)
            if isinstance(built.inputs, list):
                built = replace(built, inputs=[planned.step.adapt(one, planned.options) for one in built.inputs])
            current = built
            origin = built if planned.step.effect == "free" else origin
        return Build(current, origin, records)

    def _call(self, planned: PlannedStep, source: ModelWithInputs) -> ToolResult:
        request = {
            **model_fields(source.model),
            **option_fields(planned.options),
            "output": planned.file_name,
        }
        if isinstance(planned.options, Calibrated) and planned.options.calibration:
            inputs = planned.step.calibrates_on(source.required_inputs(), planned.options)
            request["samples"] = calibration_samples(planned.options, inputs)
        if source.model.inputs is None:
            request["inputs"] = self.matcher.hints()
        elif planned.step.needs_shapes or planned.step.runs_its_output or "samples" in request:
            request["inputs"] = input_fields(source.required_inputs(), data=planned.step.runs_its_output)
        try:
            return call(planned.tool, request, self.toolchains, planned.options.timeout)
        except ToolFailed as error:
            known = [fix for operator, fix in planned.step.known_crashes.items() if operator in source.model.operators]
            error.fix = error.fix or " ".join(known)
            raise self._failure(planned, error) from error

    def _open(self, planned: PlannedStep, outcome: ToolResult) -> Model:
        try:
            model = open_model(outcome.folder / planned.file_name)
        except InputError as error:
            raise self._failure(
                planned, ToolFailed(f"it left no usable model: {error.message}", "", _log(outcome))
            ) from error
        details = {**model.details, **outcome.report.get("details", {})}
        return replace(model, details=details, quantized=outcome.report.get("quantized", model.quantized))

    def _check(
        self,
        planned: PlannedStep,
        source: ModelWithInputs,
        built: ModelWithInputs,
        outcome: ToolResult,
        record: BuildStep,
    ) -> None:
        if planned.step.effect == "free" and not source.has_the_ends_of(built):
            record.notes.append("not compared: it changes the model's inputs or outputs")
            return
        try:
            agreement = self._agreement(planned, source, built, outcome)
        except (NoReference, InputError) as reason:
            record.notes.append(f"not compared: {reason.message}")
            return
        record.cosine = agreement.cosine
        record.max_error = agreement.max_error
        if change := agreement.difference(STEP_TOLERANCE):
            if planned.step.effect == "exact":
                fix = "If the model is random by design, turn the check off. Otherwise the tool mishandles it."
                raise self._failure(planned, ToolFailed(f"it changed the outputs: {change}", fix, _log(outcome)))
            record.notes.append(f"it changed the outputs: {change}")

    def _agreement(
        self, planned: PlannedStep, source: ModelWithInputs, built: ModelWithInputs, outcome: ToolResult
    ) -> Agreement:
        if reason := outcome.report.get("unchecked"):
            raise NoReference(reason)
        if planned.step.runs_its_output:
            actual = outputs_of(outcome)
        else:
            actual = reference_outputs(built.model, built.required_inputs(), self.toolchains)
        actual = [in_source_layout(built.model, index, output) for index, output in enumerate(actual)]
        expected = reference_outputs(source.model, source.required_inputs(), self.toolchains)
        if any(output.dtype.kind == "f" and np.isnan(output).any() for output in expected):
            raise NoReference("its source gives NaN for this input")
        return compare_with_detections(expected, actual, detection_axes(source, expected), STEP_TOLERANCE)

    def _failure(self, planned: PlannedStep, error: ToolFailed) -> JobError:
        log = self.log_folder / f"{planned.name}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(self.toolchains.mask.text(error.log), encoding="utf-8")
        fix = f"{error.fix} The tool's log is {log}.".strip()
        return ToolFailed(
            f"{planned.name} failed: {self.toolchains.mask.text(error.message)}", fix, error.log, refused=error.refused
        )


def _log(outcome: ToolResult) -> str:
    return (outcome.folder / "tool.log").read_text(encoding="utf-8", errors="replace")

"""Taking a model along its route, one cached and checked step at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.errors import InputError, JobError
from orchestrator.lazy import np
from orchestrator.models.agreement import TOLERANCES, Agreement, compare
from orchestrator.models.calibration import calibration_samples
from orchestrator.models.feed import Fed, Feed
from orchestrator.models.formats import open_model
from orchestrator.models.model import Model
from orchestrator.models.reference import NoReference, outputs_of, reference_outputs
from orchestrator.models.requests import input_fields, model_fields, option_fields
from orchestrator.models.route import Stage
from orchestrator.models.steps import FILE_NAMES
from orchestrator.models.toolchains import Toolchains
from orchestrator.models.tools import Outcome, ToolFailed, call
from orchestrator.results.types import BuildStep
from orchestrator.spec.steps import Calibrated

STEP_TOLERANCE = TOLERANCES["fp16"]  # beyond this, a step has changed the outputs


@dataclass(frozen=True)
class Build:
    result: Fed
    origin: Fed  # whose outputs the result should match: the source, or what the last free step made
    steps: list[BuildStep]


@dataclass(frozen=True)
class Builder:
    feed: Feed
    toolchains: Toolchains
    log_folder: Path  # for the log of a step that fails
    on_step: Callable[[str], None]
    check: bool = True

    def build(self, model: Model, stages: Sequence[Stage]) -> Build:
        current = origin = self.feed.first(model, stages)
        records = []
        for stage in stages:
            self.on_step(f"preparing: {stage.name}")
            outcome = self._call(stage, current)
            built = self.feed.carry(current, self._open(stage, outcome), stage, outcome.report.get("renamed", {}))
            if current.model.inputs is None:  # only its conversion tells what such a model takes
                loaded = replace(current.model, loading=option_fields(stage.options)["options"])
                current = origin = replace(built, model=loaded)
            record = BuildStep(step=stage.name, options=stage.settings, versions=outcome.versions)
            record.cached, record.details = outcome.cached, outcome.report.get("details", {})
            record.notes = [*outcome.report.get("notes", []), *stage.step.review(built.model, stage.options)]
            if self.check:
                self._check(stage, current, built, outcome, record)
            records.append(record)
            if isinstance(built.inputs, list):
                built = replace(built, inputs=[stage.step.adapt(one, stage.options) for one in built.inputs])
            current, origin = built, built if stage.step.effect == "free" else origin
        return Build(current, origin, records)

    def _call(self, stage: Stage, source: Fed) -> Outcome:
        request = {**model_fields(source.model), **option_fields(stage.options), "output": FILE_NAMES[stage.step.gives]}
        if isinstance(stage.options, Calibrated) and stage.options.calibration:
            request["samples"] = calibration_samples(stage.options, source.required_inputs())
        if source.model.inputs is None:
            request["inputs"] = self.feed.hints()
        elif stage.step.needs_shapes or stage.step.runs_its_output or "samples" in request:
            request["inputs"] = input_fields(source.required_inputs(), data=stage.step.runs_its_output)
        try:
            return call(stage.tool, request, self.toolchains, stage.options.timeout)
        except ToolFailed as error:
            known = [fix for operator, fix in stage.step.known_crashes.items() if operator in source.model.operators]
            error.fix = error.fix or " ".join(known)
            raise self._failure(stage, error) from error

    def _open(self, stage: Stage, outcome: Outcome) -> Model:
        try:
            model = open_model(outcome.folder / FILE_NAMES[stage.step.gives])
        except InputError as error:
            raise self._failure(
                stage, ToolFailed(f"it left no usable model: {error.message}", "", _log(outcome))
            ) from error
        details = {**model.details, **outcome.report.get("details", {})}
        return replace(model, details=details, quantized=outcome.report.get("quantized", model.quantized))

    def _check(self, stage: Stage, source: Fed, built: Fed, outcome: Outcome, record: BuildStep) -> None:
        if stage.step.effect == "free" and not source.has_the_ends_of(built):
            record.notes.append("not compared: it changes the model's inputs or outputs")
            return
        try:
            agreement = self._agreement(stage, source, built, outcome)
        except (NoReference, InputError) as reason:
            record.notes.append(f"not compared: {reason.message}")
            return
        record.cosine, record.max_error = agreement.cosine, agreement.max_error
        if change := agreement.difference(STEP_TOLERANCE):
            if stage.step.effect == "exact":
                fix = "If the model is random by design, turn the check off. Otherwise the tool mishandles it."
                raise self._failure(stage, ToolFailed(f"it changed the outputs: {change}", fix, _log(outcome)))
            record.notes.append(f"it changed the outputs: {change}")

    def _agreement(self, stage: Stage, source: Fed, built: Fed, outcome: Outcome) -> Agreement:
        if stage.step.runs_its_output:
            actual = outputs_of(outcome)
        else:
            actual = reference_outputs(built.model, built.required_inputs(), self.toolchains)
        expected = reference_outputs(source.model, source.required_inputs(), self.toolchains)
        if any(output.dtype.kind == "f" and np.isnan(output).any() for output in expected):
            raise NoReference("its source gives NaN for this input")
        return compare(expected, actual)

    def _failure(self, stage: Stage, error: ToolFailed) -> JobError:
        log = self.log_folder / f"{stage.name}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(error.log, encoding="utf-8")
        fix = f"{error.fix} The tool's log is {log}.".strip()
        return ToolFailed(f"{stage.name} failed: {error.message}", fix, error.log, refused=error.refused)


def _log(outcome: Outcome) -> str:
    return (outcome.folder / "tool.log").read_text(encoding="utf-8", errors="replace")

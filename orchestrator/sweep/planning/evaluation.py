"""A job's `evaluate`: its data set is checked with the plan, and made into samples once a device wants it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.models.building.matching import ModelWithInputs
from orchestrator.models.building.route import plan_route
from orchestrator.models.checking.reference import NoReference, require_runnable
from orchestrator.models.evaluating.chunks import make_chunks
from orchestrator.models.evaluating.data_set import DataSet, open_data_set
from orchestrator.models.evaluating.fitting import fit
from orchestrator.models.evaluating.labels import Labels, labels_for
from orchestrator.models.evaluating.metrics import check_output, require_output
from orchestrator.models.evaluating.samples import Samples, answer_with_reference
from orchestrator.models.model import Model
from orchestrator.models.reading.scripts import script_files
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.runtimes.base import Job, Runtime
from orchestrator.spec.evaluate import EvaluateSpec
from orchestrator.spec.playbook import JobSpec
from orchestrator.spec.steps import ImageOptions, split_function
from orchestrator.sweep.planning.fixed_files import FixedFiles, unchanged

_NAME_A_REFERENCE = "Name the model that it was made from in 'check.reference'."


@dataclass(frozen=True)
class PlannedData:
    data: DataSet
    key: str
    fixed: FixedFiles


@dataclass(frozen=True)
class PlannedEvaluation:
    spec: EvaluateSpec
    planned: PlannedData
    labels: Labels
    image_options: ImageOptions
    script_files: list[Path]
    fixed_script: FixedFiles

    def samples(
        self, origin: ModelWithInputs, reference: Model | None, toolchains: Toolchains, on_step: Callable[[str], None]
    ) -> Samples:
        """`origin` is the model whose inputs the data is for: the job's own, unless a step made a new one of it."""
        data = self.planned.data
        inputs = origin.required_inputs()
        with unchanged(self.planned.fixed, self.fixed_script):
            columns = fit(data, inputs, self.image_options)
            chunks = make_chunks(columns, on_step)
        answers = answer_with_reference(chunks, origin, reference, toolchains, on_step)
        if isinstance(answers, NoReference):
            _refuse_if_needed(self.spec, answers)
        batch = next(filter(None, columns)).batch
        return Samples(self.planned.key, len(data.rows), batch, inputs, chunks, self.labels, answers, self.script_files)


class EvaluationPlanner:
    """Opens each data set once, however many jobs name it."""

    def __init__(self) -> None:
        self._plan_data = cache(_plan_data)

    def plan(self, job: Job[Any], runtime: Runtime[Any]) -> PlannedEvaluation | None:
        spec = job.spec.evaluate
        if spec is None or not (job.source or job.spec.command):  # Its plug-in is missing, and it fails for that.
            return None
        if not runtime.formats:
            raise InputError(
                "a command has no outputs to score", "Have it print its score, and read that in 'metrics'."
            )
        planned = self._plan_data(spec.data, spec.hold_out, spec.limit)
        _refuse_idle_image_keys(spec, planned.data)
        labels = labels_for(planned.data, spec)
        options = image_options(job.spec)
        route = plan_route(job.model, job.spec.prepare, runtime.formats)
        # Otherwise only the build tells what the model takes and gives.
        if (job.inputs or not route) and all(one.step.effect != "free" for one in route):
            batch = next(filter(None, fit(planned.data, job.inputs, options))).batch
            _check_declared_output(job.model, spec, labels, batch)
            try:
                require_runnable(job.reference or job.model, job.inputs)
            except NoReference as reason:
                _refuse_if_needed(spec, reason)
        scripts = script_files(split_function(spec.metric)[0]) if isinstance(spec.metric, Path) else []
        return PlannedEvaluation(spec, planned, labels, options, scripts, FixedFiles.of(scripts))


def image_options(spec: JobSpec) -> ImageOptions:
    """Each key is taken from `evaluate`, else from an input, else from a step's calibration."""
    sections = [*(step.options for step in spec.prepare), *reversed(spec.inputs), spec.evaluate]
    values = {
        key: getattr(section, key)
        for section in sections
        if isinstance(section, ImageOptions)
        for key, field in ImageOptions.model_fields.items()
        if key in section.model_fields_set or getattr(section, key) != field.default
    }
    return ImageOptions(**values)


def _plan_data(path: Path, hold_out: int, limit: int | None) -> PlannedData:
    data = open_data_set(path)
    if hold_out >= len(data.rows):
        raise InputError(f"'hold_out' leaves none of the {len(data.rows)} samples to score", "Lower it.")
    if hold_out:
        data = data.split(hold_out)[1]
    if limit:
        data = data.split(limit)[0]
    fixed = FixedFiles.of(data.sources())
    return PlannedData(data, data.key(), fixed)


def _refuse_idle_image_keys(spec: EvaluateSpec, data: DataSet) -> None:
    """Otherwise the model would be scored on values that the user believes were normalised."""
    keys = spec.model_dump(include=set(ImageOptions.model_fields), exclude_defaults=True)
    if keys and all(file.suffix.lower() == ".npy" for file in data.files):
        problem = f"'{next(iter(keys))}' is only for images, and {data.path} holds arrays"
        raise InputError(problem, "Save the arrays as the model takes them, and remove the key.")


def _check_declared_output(model: Model, spec: EvaluateSpec, labels: Labels, batch: int) -> None:
    if not model.outputs or isinstance(spec.metric, Path):
        return
    require_output(spec, len(model.outputs))
    output = model.outputs[spec.output]
    if output.dtype and output.shape:
        has_batch = output.shape[0] == batch or not isinstance(output.shape[0], int)
        shape = (1, *output.shape[1:]) if has_batch and len(output.shape) > 1 else output.shape
        sizes = [size for size in shape if isinstance(size, int)]
        if len(sizes) == len(shape) and (batch == 1 or len(shape) > 1):
            check_output(spec, labels, output.dtype, sizes)


def _refuse_if_needed(spec: EvaluateSpec, reason: NoReference) -> None:
    if spec.metric == "agreement" or spec.max_drop is not None:
        key = "agreement" if spec.metric == "agreement" else "max_drop"
        raise InputError(f"'{key}' needs a reference, and {reason.message}", reason.fix or _NAME_A_REFERENCE)

"""From a playbook's entry to a job that a runtime can take: its runtime, options, model, inputs and files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator import registry
from orchestrator.devices.bundle.files import gather
from orchestrator.errors import InputError, suggest
from orchestrator.models.building.matching import InputMatcher
from orchestrator.models.building.route import PlannedStep, plan_route
from orchestrator.models.checking.counterpart import inputs_for, output_order
from orchestrator.models.checking.reference import NoReference, require_runnable
from orchestrator.models.data.files import read_golden
from orchestrator.models.model import SEQUENCE_OR_MAP, Model
from orchestrator.models.reading.opening import open_model
from orchestrator.runtimes.base import Job, Runtime, RuntimeOptions
from orchestrator.spec.document import Map
from orchestrator.spec.playbook import Cell, JobSpec, Playbook
from orchestrator.sweep.planning.given_inputs import restated
from orchestrator.sweep.planning.unavailable import (
    missing_reader,
    missing_runtime,
    options_of,
    require_plugins,
    unavailable,
)


class JobReader:
    """Reads each model and folder once, however many jobs name it."""

    def __init__(self, playbook: Playbook) -> None:
        self._folder = playbook.folder
        self._open_model = cache(open_model)
        self._gather = cache(gather)
        self._runtimes_of: dict[str, set[str]] = {}
        for cell in playbook.cells:
            self._runtimes_of.setdefault(cell.name, set()).add((cell.spec.runtime or "").lower())

    def read(self, cell: Cell) -> tuple[Runtime[Any], Job[Any]]:
        try:
            require_plugins(cell.spec)
            return self._read(cell)
        except registry.MissingPlugin as error:
            return unavailable(cell, error)

    def _read(self, cell: Cell) -> tuple[Runtime[Any], Job[Any]]:
        runtime = self._runtime(cell)
        options = self._options(cell, runtime)
        with cell.spec.blame("options"):
            spec = options.restate(cell.spec)
        cell = replace(cell, spec=spec)
        with spec.blame("files"):
            files = self._gather(tuple(spec.files))
        if not runtime.formats:
            return runtime, Job(cell.name, cell.params, spec, options, files)
        model = options.restate_model(self._model(cell, options.weights_file))
        with spec.blame("prepare" if spec.prepare else "runtime"):
            route = plan_route(model, spec.prepare, runtime.formats)
        spec = restated(cell, model, route)
        with spec.blame("inputs"):
            matched = InputMatcher.of(spec).first(model, route)
            # The inputs of a model that does not declare them may have to wait for its conversion, or for the device.
            deferred = route or (runtime.makes_inputs and not spec.inputs)
            inputs = [] if deferred and model.inputs is None else matched.required_inputs()
        job = Job(cell.name, cell.params, spec, options, files, model, inputs)
        with spec.blame("check"):
            return runtime, replace(job, reference=self._reference(job, route))

    def _reference(self, job: Job[Any], route: Sequence[PlannedStep]) -> Model | None:
        check = job.spec.check
        if not check or check.reference is None:
            return None
        if check.golden:
            raise InputError("'golden' and 'reference' each say what to compare with", "Keep one of them.")
        reference = self._open_model(check.reference)
        try:
            require_runnable(reference, job.inputs)
        except NoReference as reason:
            problem = f"{reference.path.name} cannot be the reference: {reason.message}"
            raise InputError(problem, "Name the model that it was made from, or give 'golden' files.") from reason
        declared = job.model.inputs is not None or bool(job.inputs)
        if not declared and not route:
            problem = "the device would make up this model's inputs, so the reference cannot get the same"
            raise InputError(problem, "Give each a shape under 'inputs', or --shape.")
        # Otherwise only the build tells what the model takes and gives.
        if declared and all(planned.step.effect != "free" for planned in route):
            inputs_for(reference, job.inputs)
            output_order(reference, job.model)
        return reference

    def _model(self, cell: Cell, weights: Path | None = None) -> Model:
        with cell.spec.blame("model"):
            if cell.spec.model is None:
                raise InputError(f"job '{cell.name}' has no 'model'", "Give it a 'model', or a 'command'.")
            try:
                return self._open_model(cell.spec.model, weights)
            except InputError as error:
                if missing := missing_reader(cell.spec.model):
                    raise missing from error
                raise

    def _runtime(self, cell: Cell) -> Runtime[Any]:
        name = cell.spec.runtime
        if name is None and cell.spec.command is None:
            steps = cell.spec.prepare
            if steps:
                return registry.runtime(registry.formats()[registry.steps()[steps[-1].name].gives].runtime)
            model_format = registry.formats()[self._model(cell).format]
            return registry.runtime(model_format.former_runtime or model_format.runtime)
        name = name or "command"
        if name.lower() not in (known := registry.runtime_names()):
            raise InputError(f"{cell.spec.where('runtime')}: unknown runtime '{name}'", suggest(name, known))
        runtime = registry.runtime(name.lower())
        if runtime.formats and cell.spec.command is not None and "runtime" not in cell.params:
            problem = f"{runtime.name} would ignore 'command'"
            raise InputError(f"{cell.spec.where('command')}: {problem}", "Remove it, or set 'runtime: command'.")
        return runtime

    def _options(self, cell: Cell, runtime: Runtime[Any]) -> RuntimeOptions:
        """An option that was written for several runtimes goes only to those that have it."""

        def is_for_another(option: str) -> bool:
            is_shared = option in cell.shared_options
            named = set().union(*self._runtimes_of.values()) if is_shared else self._runtimes_of[cell.name]
            if any(map(missing_runtime, named)):  # Nothing can tell which options that one has.
                return not registry.is_slip(option, runtime.options_type.model_fields) or option in options_of(named)
            return any(option in options_of([name]) for name in (registry.runtime_names() if is_shared else named))

        own = Map(cell.options.place, cell.options)
        for option in cell.options:
            if not runtime.options_type.takes(option) and is_for_another(option):
                del own[option]
        options: RuntimeOptions = runtime.options_type.parse(own, self._folder)
        return options


def default_runtime_notices(job: Job[Any], runtime: Runtime[Any]) -> list[str]:
    """For a job that names no runtime, and so is converted away from the one that its model was made for."""
    if job.spec.runtime or job.source is None:
        return []
    model_format = registry.formats()[job.model.format]
    if model_format.former_runtime != runtime.name:
        return []
    own = f"set 'runtime: {model_format.runtime}' (or --runtime {model_format.runtime})"
    return [f"{job.model.path.name} was converted and timed on {runtime.name}; to run the file itself, {own}"]


def idle_axis_notices(job: Job[Any], runtime: Runtime[Any]) -> list[str]:
    """For an axis that is another runtime's option. The result bears its value, though the job ran without it."""
    if not runtime.formats:
        return []
    options = (name for name in job.params if name.partition(".")[0] not in (*JobSpec.model_fields, "variant"))
    idle = [name for name in options if not runtime.options_type.takes(name)]
    return [f"{runtime.name} has no option '{name}', so that axis of the matrix changed nothing here" for name in idle]


def check_golden(job: Job[Any]) -> None:
    golden = job.spec.check.golden if job.spec.check else []
    if job.spec.check and (golden or job.spec.check.reference) and not job.source:
        raise InputError("a command has no outputs to check", "Have the command compare them, and fail if they differ.")
    outputs = (job.model.outputs or []) if golden and not job.spec.prepare else []
    # A sequence counts as its items, and only running the model tells how many those are.
    if outputs and len(golden) != len(outputs) and all(info.dtype != SEQUENCE_OR_MAP for info in outputs):
        problem = f"there are {len(golden)} golden files, and the model has {len(outputs)} outputs"
        raise InputError(problem, "Give one for each output, in the model's order.")
    for path in golden:
        read_golden(path)

"""What a job says of its inputs, restated once its model is known."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from orchestrator.models.building.matching import ModelWithInputs
from orchestrator.models.building.route import PlannedStep
from orchestrator.models.data.controls import control_warnings
from orchestrator.models.data.dimensions import dimension_names, require_known
from orchestrator.models.data.entries import spelled_out
from orchestrator.models.data.saved_sets import saved_outputs
from orchestrator.models.model import Model
from orchestrator.runtimes.base import Job
from orchestrator.spec.matrix import DIMENSION
from orchestrator.spec.playbook import Cell, JobSpec


def restated(cell: Cell, model: Model, route: Sequence[PlannedStep]) -> JobSpec:
    spec = cell.spec
    if model.inputs is not None or not route:  # Otherwise only its conversion names its dimensions.
        # One that `defaults` sets may be meant for another job's model.
        names = dimension_names(model.inputs or [])
        idle = {name for name in spec.dims if name not in names and DIMENSION + name in cell.shared_options}
        dims = {name: size for name, size in spec.dims.items() if name not in idle}
        with spec.blame("dims"):
            require_known(dims, model.inputs or [])
        spec = spec.model_copy(update={"dims": dims})
    with spec.blame("inputs"):
        return _with_folder_as_files(spec, model, route)


def _with_folder_as_files(spec: JobSpec, model: Model, route: Sequence[PlannedStep]) -> JobSpec:
    """A saved set's files are then watched for changes and sent to a lab PC, as any other data is."""
    folder = next((one.data for one in spec.inputs if one.data and one.data.is_dir()), None)
    if folder is None:
        return spec
    names = [info.name for info in model.inputs or []]
    inputs = spelled_out(spec.inputs, names if any(names) else None)
    check = spec.check
    # Its outputs are the right ones only for the whole model, and for its own inputs.
    is_whole = all(planned.step.effect != "free" for planned in route)
    is_own = all(one.is_glob or (one.data and one.data.parent == folder) for one in inputs)
    if check and not (check.golden or check.reference) and is_whole and is_own:
        check = check.model_copy(update={"golden": saved_outputs(folder, model)})
    return spec.model_copy(update={"inputs": inputs, "check": check})


def made_up_controls(job: Job[Any]) -> list[str]:
    """Warnings, which call the inputs what the job calls them, whatever its steps have made of them."""
    if job.source is None:
        return []
    origin = job.build.origin if job.build else ModelWithInputs(job.model, job.inputs)
    return control_warnings([origin.model, job.model], origin.inputs if isinstance(origin.inputs, list) else [])

"""Building a model outside any job, and writing it where the user wants it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from orchestrator import registry
from orchestrator.errors import InputError, suggest
from orchestrator.models.building.route import PlannedStep, aim_route, plan_route
from orchestrator.models.model import Model
from orchestrator.spec.prepare import StepSpec


def plan_conversion(
    model: Model, steps: Sequence[StepSpec], to: str | None, target: str | None, output: Path
) -> list[PlannedStep]:
    suffixes = {name: Path(one.file_name).suffix for name, one in registry.formats().items() if one.file_name}
    named = next((name for name, suffix in suffixes.items() if suffix == output.suffix), None)
    to = to.lower() if to else named
    if to is None:
        raise InputError(f"{output.name} does not tell the format", f"Add --to, with one of: {', '.join(suffixes)}.")
    if to not in suffixes:
        raise InputError(f"orch cannot convert to '{to}'", suggest(to, suffixes))
    if named != to and (named or not registry.formats()[to].may_be_folder):
        raise InputError(f"{output.name} is no name for a model in {to} format", f"End it in {suffixes[to]}.")
    if output.resolve() in {path.resolve() for path in [model.path.parent, *model.files.values()]}:
        raise InputError(f"{output} would overwrite the source model", "Choose another --output.")
    route = plan_route(model, steps, [to])
    aimless = [planned.name for planned in route if planned.lacks_target]
    if target and not aimless:
        raise InputError("no step here would use --target", "Remove it.")
    if aimless and not target:
        raise InputError(f"{aimless[0]} needs to know what the model will run on", "Add --target.")
    return aim_route(route, target, "--target")


def write_model(model: Model, output: Path, source: Model) -> None:
    """The files that go with the main one are named after it, so that two models can share a folder.

    The user named only `output`, so those may replace nothing but the weights of an earlier model of that name.
    """
    model_format = registry.formats()[model.format]
    if len(model.files) > 1 and (weights := model_format.weights_beside(output)) and weights.exists():
        if weights.resolve() in {path.resolve() for path in source.files.values()}:
            raise InputError(f"{weights} would overwrite part of the source model", "Choose another --output.")
        if not output.exists():
            raise InputError(f"{weights} is in the way of the new model", "Move it, or choose another --output.")
    model_format.write(model, output)

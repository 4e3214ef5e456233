"""Building a model outside any job, and writing it where the user wants it."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from orchestrator.errors import InputError, suggest
from orchestrator.models.model import Model
from orchestrator.models.route import Stage, plan_route
from orchestrator.models.steps import FILE_NAMES
from orchestrator.spec.prepare import StepSpec

_FORMAT_OF = {Path(name).suffix: format for format, name in FILE_NAMES.items()}


def plan_conversion(
    model: Model, steps: Sequence[StepSpec], to: str | None, target: str | None, output: Path
) -> list[Stage]:
    named = _FORMAT_OF.get(output.suffix)
    to = to.lower() if to else named
    if to is None:
        raise InputError(f"{output.name} does not tell the format", f"Add --to, with one of: {', '.join(FILE_NAMES)}.")
    if to not in FILE_NAMES:
        raise InputError(f"orch cannot convert to '{to}'", suggest(to, FILE_NAMES))
    if named != to and (named or to != "paddle"):  # a Paddle model may be a folder
        raise InputError(
            f"{output.name} is no name for a model in {to} format", f"End it in {Path(FILE_NAMES[to]).suffix}."
        )
    if output.resolve() in {path.resolve() for path in [model.path.parent, *model.files.values()]}:
        raise InputError(f"{output} would overwrite the source model", "Choose another --output.")
    stages = plan_route(model, steps, [to])
    aimless = [stage.name for stage in stages if stage.lacks_target]
    if target and not aimless:
        raise InputError("no step here would use --target", "Remove it.")
    if aimless and not target:
        raise InputError(f"{aimless[0]} needs to know what the model will run on", "Add --target.")
    return [stage.aimed_at(target, "--target") for stage in stages]


def write_model(model: Model, output: Path) -> None:
    """The files that go with the main one are named after it, so that two models can share a folder."""
    main, *others = model.files.values()
    if (model.format == "paddle" and output.suffix != ".pdmodel") or model.path.is_dir():
        for name, file in model.files.items():
            _join([file], output / name)
    elif model.format == "onnx" and others:
        import onnx

        weights = output.with_name(f"{output.name}.data")
        whole = onnx.load(main)
        output.parent.mkdir(parents=True, exist_ok=True)
        weights.unlink(missing_ok=True)  # onnx would append to it
        onnx.save(whole, output, save_as_external_data=True, location=weights.name)
    else:
        _join([main], output)
        if others:  # Paddle's combined file is the separate ones, one after the other
            _join(others, output.with_suffix(".pdiparams"))


def _join(sources: Sequence[Path], destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with destination.open("wb") as file:
        for source in sources:
            with source.open("rb") as content:
                shutil.copyfileobj(content, file)

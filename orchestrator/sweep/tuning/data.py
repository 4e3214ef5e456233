"""Parting `--data` into the samples that calibrate and those that are scored."""

from __future__ import annotations

import itertools
import math
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.host.cache import cached, key_of
from orchestrator.lazy import np
from orchestrator.models.building.matching import InputMatcher
from orchestrator.models.data.entries import is_set
from orchestrator.models.data.inputs import Input
from orchestrator.models.evaluating.data_set import DataSet, open_data_set
from orchestrator.models.evaluating.fitting import Column, fit
from orchestrator.models.evaluating.labels import Labels
from orchestrator.models.evaluating.metrics import check_output
from orchestrator.models.model import Model
from orchestrator.results.types import TuningData
from orchestrator.spec.playbook import JobSpec
from orchestrator.spec.steps import ImageOptions
from orchestrator.sweep.planning.evaluation import image_options

MOST_CALIBRATION = 100
FEWEST_TO_PART = 32  # With fewer samples, neither part would be worth having.
SAMPLE = "sample.npz"


@dataclass(frozen=True)
class PartedData:
    evaluate: dict[str, Any] | None  # This is the jobs' key. It is None if nothing can be scored.
    calibration: Path | None  # A model that is already quantized needs none.
    sample: Path | None  # This .npz takes the place of random inputs, where the output check can rule a variant out.
    record: TuningData


def part_data(evaluate: Mapping[str, Any], spec: JobSpec, model: Model) -> PartedData:
    """`evaluate` holds the keys that the user gave, and `spec` is the job with them."""
    assert spec.evaluate is not None
    data = open_data_set(spec.evaluate.data)
    total = len(data.rows)
    keys = {"metric": "agreement" if data.labels is None else "top1", **evaluate}
    can_score = "metric" in evaluate or data.labels is not None or _classifies(model, spec)
    if "hold_out" in evaluate:
        held = spec.evaluate.hold_out
    elif can_score and total >= FEWEST_TO_PART and not model.quantized:
        held = min(total // 4, MOST_CALIBRATION)
    else:
        held = 0
    calibrating, rest = data.split(held or MOST_CALIBRATION)
    rows = [] if model.quantized else [*calibrating.rows]
    inputs = InputMatcher.of(spec).first(model, []).required_inputs()
    columns = fit(calibrating, inputs, image_options(spec))
    scored = min(total - held, spec.evaluate.limit or total) if can_score else 0
    record = TuningData(
        path=str(data.path),
        scored=scored,
        calibration_rows=rows,
        calibration_files=[str(data.files[row]) for row in rows if data.files],
        held_out=bool(held) or not (scored and rows),
    )
    # A score sees one output. If that is all there is, no single sample should be able to overrule it.
    score_decides = can_score and len(model.outputs or []) == 1
    takes_sample = not score_decides and _can_take_sample(spec, model, data, columns)
    return PartedData(
        evaluate=keys | {"hold_out": held} if can_score else None,
        calibration=_saved_calibration(columns, inputs, rows) if rows else None,
        sample=_saved_sample(columns, rest.rows or calibrating.rows) if takes_sample else None,
        record=record,
    )


def _classifies(model: Model, spec: JobSpec) -> bool:
    """Whether `agreement` can score it, as far as it declares its outputs."""
    assert spec.evaluate is not None
    output = next(iter((model.outputs or [])[spec.evaluate.output :]), None)
    if not (output and output.dtype and output.shape):
        return True
    sample = output.shape[1:] or output.shape
    try:
        check_output(spec.evaluate, Labels(), output.dtype, [size if isinstance(size, int) else 2 for size in sample])
    except InputError:
        return False
    return True


def _can_take_sample(spec: JobSpec, model: Model, data: DataSet, columns: Sequence[Column | None]) -> bool:
    """Whether a sample can be added to `inputs` without overruling the user or changing which input the data fills."""
    are_named = bool(model.inputs) and all(one.name for one in model.inputs or [])
    are_random = not any(column.input.data or column.input.range for column in columns if column)
    has_image_keys = image_options(spec.model_copy(update={"evaluate": None})) != ImageOptions()
    # Where no input is left random, files go to the first.
    keeps_its_input = not data.files or columns[0] is not None
    return are_named and are_random and keeps_its_input and not (has_image_keys or any(map(is_set, spec.inputs)))


def _saved_sample(columns: Sequence[Column | None], rows: Sequence[int]) -> Path:
    """The values for one inference. Random ones lie outside the ranges that int8 was calibrated for."""
    filled = list(filter(None, columns))
    rows = rows[: filled[0].batch]

    def fill(folder: Path) -> None:
        with zipfile.ZipFile(folder / SAMPLE, "w") as archive:  # `numpy.savez` refuses an input called "file".
            for column in filled:
                with archive.open(f"{column.input.name}.npy", "w", force_zip64=True) as member:
                    np.save(member, next(column.tensors(rows)))

    keys = [(column.input.name, column.key_of(rows)) for column in filled]
    return cached("calibration", key_of(SAMPLE, keys), fill) / SAMPLE


def _saved_calibration(columns: Sequence[Column | None], inputs: Sequence[Input], rows: Sequence[int]) -> Path:
    """A folder that a step's `calibration` takes, in which each input has a subfolder named by its position."""
    count = math.ceil(len(rows) / next(filter(None, columns)).batch)

    def fill(folder: Path) -> None:
        for position, (column, one) in enumerate(zip(columns, inputs, strict=True)):
            (folder / str(position)).mkdir()
            for index, tensor in enumerate(column.tensors(rows) if column else itertools.repeat(one.array(), count)):
                np.save(folder / f"{position}/{index:06}.npy", tensor)

    keys = [column.key_of(rows) if column else one.key for column, one in zip(columns, inputs, strict=True)]
    return cached("calibration", key_of("tuning", keys), fill)

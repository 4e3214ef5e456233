"""Parting `--data` into the samples that calibrate and those that are scored."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.host.cache import cached, key_of
from orchestrator.lazy import np
from orchestrator.models.building.matching import InputMatcher
from orchestrator.models.data.inputs import Input
from orchestrator.models.evaluating.data_set import open_data_set
from orchestrator.models.evaluating.fitting import Column, fit
from orchestrator.models.evaluating.labels import Labels
from orchestrator.models.evaluating.metrics import check_output
from orchestrator.models.model import Model
from orchestrator.results.types import TuningData
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.planning.evaluation import image_options

MOST_CALIBRATION = 100
FEWEST_TO_PART = 32  # With fewer samples, neither part would be worth having.


@dataclass(frozen=True)
class PartedData:
    evaluate: dict[str, Any] | None  # This is the jobs' key. It is None if nothing can be scored.
    calibration: Path
    record: TuningData


def part_data(evaluate: Mapping[str, Any], spec: JobSpec, model: Model) -> PartedData:
    """`evaluate` holds the keys that the user gave, and `spec` is the job with them."""
    assert spec.evaluate is not None
    data = open_data_set(spec.evaluate.data)
    total = len(data.rows)
    keys = {"metric": "agreement" if data.labels is None else "top1", **evaluate}
    can_score = "metric" in evaluate or data.labels is not None or _classifies(model, spec)
    usual = min(total // 4, MOST_CALIBRATION) if can_score and total >= FEWEST_TO_PART else 0
    held = keys["hold_out"] = spec.evaluate.hold_out if "hold_out" in evaluate else usual
    calibrating = data.split(held or MOST_CALIBRATION)[0]
    inputs = InputMatcher.of(spec).first(model, []).required_inputs()
    folder = _saved(fit(calibrating, inputs, image_options(spec)), inputs, calibrating.rows)
    scored = min(total - held, spec.evaluate.limit or total) if can_score else 0
    record = TuningData(
        path=str(data.path), scored=scored, calibration_rows=[*calibrating.rows], held_out=bool(held) or not scored
    )
    record.calibration_files = [str(data.files[row]) for row in calibrating.rows if data.files]
    return PartedData(keys if can_score else None, folder, record)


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


def _saved(columns: Sequence[Column | None], inputs: Sequence[Input], rows: Sequence[int]) -> Path:
    """A folder that a step's `calibration` takes, in which each input has a subfolder named by its position."""
    count = -(-len(rows) // next(filter(None, columns)).batch)

    def fill(folder: Path) -> None:
        for position, (column, one) in enumerate(zip(columns, inputs, strict=True)):
            (folder / str(position)).mkdir()
            for index, tensor in enumerate(column.tensors(rows) if column else itertools.repeat(one.array(), count)):
                np.save(folder / f"{position}/{index:06}.npy", tensor)

    keys = [column.key_of(rows) if column else one.key for column, one in zip(columns, inputs, strict=True)]
    return cached("calibration", key_of("tuning", keys), fill)

"""A data set made ready for one model: its chunks, its labels, and the reference's answers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.host.cache import cached, key_of
from orchestrator.lazy import np
from orchestrator.models.building.matching import ModelWithInputs
from orchestrator.models.checking.counterpart import inputs_for, output_order
from orchestrator.models.checking.reference import NoReference, call_reference
from orchestrator.models.data.inputs import Input
from orchestrator.models.evaluating.answers import ANSWERS, Answer, by_sample, read_answers
from orchestrator.models.evaluating.chunks import Chunk, converted_chunk
from orchestrator.models.evaluating.data_set import DataSet
from orchestrator.models.evaluating.fitting import fit
from orchestrator.models.evaluating.labels import Labels
from orchestrator.models.model import Model
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.spec.steps import ImageOptions

_MOST_S_EACH = 10  # The reference gets this long for each inference, besides its usual deadline.


@dataclass(frozen=True)
class ReferenceAnswers:
    name: str
    file: Path
    order: list[int] | None  # This is the position in the reference of each of the model's outputs.


@dataclass(frozen=True)
class Samples:
    """It names no file of the data set itself, so a lab PC is sent a few chunks in place of every image."""

    key: str
    count: int
    batch: int
    inputs: list[Input]  # The chunks are made for these.
    chunks: list[Chunk]
    labels: Labels
    reference: ReferenceAnswers | NoReference
    script_files: list[Path] = field(default_factory=list)  # A metric of the user's own is in the first of these.

    def reference_answers(self, reference: ReferenceAnswers) -> Iterator[Answer]:
        answers = read_answers(reference.file, sum(chunk.inferences for chunk in self.chunks))
        order = reference.order
        ordered = ([one[at] for at in order] if order and len(order) == len(one) else one for one in answers)
        return by_sample(ordered, self.batch, self.count)


def answer_with_reference(
    chunks: Sequence[Chunk],
    origin: ModelWithInputs,
    reference: Model | None,
    toolchains: Toolchains,
    on_step: Callable[[str], None],
) -> ReferenceAnswers | NoReference:
    """The answers are cached, so all the variants of a model share one run of it."""
    originals = origin.required_inputs()
    model = reference or origin.model
    inputs = inputs_for(reference, originals) if reference else originals
    order = output_order(reference, origin.model) if reference else None
    on_step(f"answering the samples with {model.path.name}")
    fitted = [converted_chunk(chunk, originals, inputs) for chunk in chunks]
    fields = {"chunks": [{"count": chunk.inferences, "files": chunk.files} for chunk in fitted]}
    try:
        outcome = call_reference(
            model, inputs, toolchains, fields, _MOST_S_EACH * sum(one.inferences for one in chunks)
        )
    except NoReference as reason:
        return reason
    return ReferenceAnswers(model.path.name, outcome.folder / ANSWERS, order)


def calibration_data(data: DataSet, inputs: Sequence[Input], options: ImageOptions) -> Path:
    """These samples, in the form that a step's `calibration` takes. An input that the data lacks repeats its own."""
    columns = fit(data, inputs, options)
    count = math.ceil(len(data.rows) / next(filter(None, columns)).batch)

    def write(folder: Path) -> None:
        for position, (one, column) in enumerate(zip(inputs, columns, strict=True)):
            arrays = list(column.tensors(data.rows)) if column else [one.array()] * count
            np.save(folder / f"{position}.npy", np.stack(arrays))

    keys = [column.key_of(data.rows) if column else one.key for one, column in zip(inputs, columns, strict=True)]
    return cached("samples", key_of("calibration", keys), write)

"""A data set's labels, as a metric takes them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.lazy import Array, np
from orchestrator.models.evaluating.data_set import DataSet
from orchestrator.spec.evaluate import EvaluateSpec

_GIVE_LABELS = (
    "Give a subfolder for each class, a label on each line, or an array 'labels'. 'metric: agreement' needs none."
)


@dataclass(frozen=True)
class Labels:
    values: Array | None = None  # It has one for each sample that is scored.
    highest: tuple[int, str] | None = None  # This is the highest class that the data names, and where.
    counted: int = 0  # Names were numbered up to this, so the model should have as many classes.

    def require_within(self, classes: int) -> None:
        if self.highest and self.highest[0] >= classes:
            label, place = self.highest
            problem = f"{place}: label {label} is out of range, since the model has {classes} classes"
            raise InputError(problem, f"Use 0 to {classes - 1}. If the labels count from 1, set 'label_offset: -1'.")


def labels_for(data: DataSet, spec: EvaluateSpec) -> Labels:
    if isinstance(spec.metric, Path):
        values = None if data.labels is None else data.labels[data.rows]
        is_number = values is not None and values.dtype.kind in "iu" and spec.label_offset
        return Labels(np.add(np.asarray(values), spec.label_offset, dtype="int64") if is_number else values)
    if spec.metric == "agreement":
        return Labels()
    classes = _classes_in(data, spec.metric) + spec.label_offset
    if (lowest := classes.min()) < 0:
        raise InputError(f"{data.place_of(int(classes.argmin()))}: label {lowest} is out of range", "Count from 0.")
    highest = int(classes.max()), data.place_of(int(classes.argmax()))
    return Labels(classes[data.rows], highest, data.named_classes and data.named_classes + spec.label_offset)


def _classes_in(data: DataSet, metric: str) -> Array:
    if data.labels is None:
        raise InputError(f"{data.path} has no labels, and {metric} needs them", _GIVE_LABELS)
    labels = data.labels.reshape(len(data.labels), -1)
    fix = f"Give {metric} one whole number for each sample, or score with file.py:function."
    if labels.dtype.kind not in "biuf":
        row = next((row for row, label in enumerate(labels) if not str(label[0]).isdigit()), 0)
        raise InputError(f"{data.place_of(row)}: the label {str(labels[row, 0])!r} is no class's number", fix)
    if labels.shape[1] == 1:
        with np.errstate(invalid="ignore"):
            classes = labels[:, 0].astype("int64")
        are_wrong = classes != labels[:, 0]
    else:  # They are one-hot.
        classes = np.argmax(labels, axis=1) if labels.size else np.zeros(len(labels), "int64")
        are_wrong = np.count_nonzero(labels, axis=1) != 1
    if are_wrong.any():
        raise InputError(f"{data.place_of(int(are_wrong.argmax()))}: the label is not one class's number", fix)
    return classes

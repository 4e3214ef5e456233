"""From a model's answers to a score between 0 and 1 for each sample."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

from orchestrator.errors import InputError, JobError
from orchestrator.lazy import Array, np
from orchestrator.models.checking.reference import TIMEOUT_S, NoReference
from orchestrator.models.evaluating.answers import Answer
from orchestrator.models.evaluating.labels import Labels
from orchestrator.models.evaluating.samples import Samples
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.models.toolchains.tools import Tool, ToolFailed, call
from orchestrator.spec.evaluate import EvaluateSpec
from orchestrator.spec.steps import split_function

_OWN_METRIC = Tool(None, "orchestrator.models.evaluating.workers.metric:score", ("numpy",))
_OTHERWISE = "Choose another with 'output', or score with file.py:function."


@dataclass
class Scorer:
    spec: EvaluateSpec
    samples: Samples
    toolchains: Toolchains
    reference_value: float | None = None
    classes: int = 0  # The answers so far have scored this many.

    def score_the_reference(self) -> None:
        if not isinstance(reference := self.samples.reference, NoReference):
            self.reference_value = fmean(self.scores(self.samples.reference_answers(reference)))

    def scores(self, answers: Iterable[Answer], first: int = 0) -> list[float]:
        """The answers are those of the samples from `first` on."""
        if isinstance(self.spec.metric, Path):
            return self._own_scores(answers, first)
        most = 5 if self.spec.metric == "top5" else 1
        right = self._right_classes[first:]
        # A class of -1 stands for a reference that gave NaN, with which nothing agrees.
        return [float(label in self._best(answer, most)) for answer, label in zip(answers, right, strict=False)]

    def warnings(self) -> Iterator[str]:
        if isinstance(reference := self.samples.reference, NoReference):
            yield f"the score has no reference: {reference.message}"
        if 0 < (counted := self.samples.labels.counted) < self.classes:
            yield (
                f"the data's class names were numbered 0 to {counted - 1}, and the model has {self.classes} classes, "
                "so the labels may be wrong: give the classes' numbers, or set 'label_offset'"
            )

    @cached_property
    def _right_classes(self) -> Sequence[int]:
        if (labels := self.samples.labels.values) is not None:
            return list(labels.tolist())
        reference = self.samples.reference
        assert not isinstance(reference, NoReference), "the job was refused otherwise"
        return [next(iter(self._best(answer, 1)), -1) for answer in self.samples.reference_answers(reference)]

    def _best(self, answer: Answer, most: int) -> list[int]:
        """The likeliest classes, of which the lower wins a tie. An answer with NaN in it names none."""
        require_output(self.spec, len(answer))
        output = answer[self.spec.output]
        check_output(self.spec, self.samples.labels, output.dtype.name, output.shape)
        if output.size == 1:
            return [int(output.item())]
        self.classes = output.size
        values = output.ravel().astype("float64")
        if np.isnan(values).any():
            return []
        return [int(values.argmax())] if most == 1 else list(np.argsort(-values, kind="stable")[:most].tolist())

    def _own_scores(self, answers: Iterable[Answer], first: int) -> list[float]:
        labels = self.samples.labels.values
        with tempfile.TemporaryDirectory(prefix="orch-") as name:
            folder = Path(name)
            _save(answers, folder / "samples")
            if labels is not None:
                np.save(folder / "labels.npy", labels[first:])
            options = {
                "function": split_function(Path(self.spec.metric))[1],
                "samples": folder / "samples",
                "labels": None if labels is None else folder / "labels.npy",
            }
            files = self.samples.script_files
            request = {"model": files[0], "files": {}, "details": {}, "inputs": [], "extra_files": files}
            try:
                outcome = call(_OWN_METRIC, {**request, "options": options}, self.toolchains, TIMEOUT_S)
            except ToolFailed as error:
                fix = error.fix if error.refused else "Correct it. It runs in orch's own Python."
                raise JobError(
                    "bad-input", f"the metric {self.spec.metric_name} failed: {error.message}", fix
                ) from error
        return list(outcome.report["scores"])


def require_output(spec: EvaluateSpec, outputs: int) -> None:
    if spec.output >= outputs:
        raise InputError(f"there is no output {spec.output} among {outputs}", "Correct 'output', which counts from 0.")


def check_output(spec: EvaluateSpec, labels: Labels, dtype: str, shape: Sequence[int]) -> None:
    """A built-in metric takes one sample's score for each class, or else the class itself."""
    sizes = [size for size in shape if size != 1]
    if not sizes and "int" in dtype and spec.metric != "top5":
        return
    if len(sizes) != 1 or not sizes[0] or dtype.startswith(("str", "complex")):
        problem = f"{spec.metric} needs a score for each class, and output {spec.output} is {dtype} {list(shape)}"
        raise InputError(problem, _OTHERWISE)
    if spec.metric == "top5" and sizes[0] <= 5:
        raise InputError(f"top5 would always be right, since the model has {sizes[0]} classes", "Use top1.")
    labels.require_within(sizes[0])


def _save(answers: Iterable[Answer], path: Path) -> None:
    with path.open("wb") as file:
        for answer in answers:
            arrays: list[Array] = [np.array(len(answer)), *answer]
            for array in arrays:
                np.save(file, array, allow_pickle=False)

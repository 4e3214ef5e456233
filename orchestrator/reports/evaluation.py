"""A score over a data set as text, the same in every report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from orchestrator.reports.words import job_label
from orchestrator.results.types import Evaluation, Result

# A header that starts with `>` is a column of numbers.
SCORE_HEADERS = ["Device", "Job", "Metric", ">Score", ">95% interval", ">Reference", ">Points", ">Samples"]


def score_rows(results: Iterable[Result]) -> Iterator[list[str]]:
    for result in results:
        if score := result.evaluation:
            against = ["-", "-"]
            if score.reference_value is not None:
                against = [f"{score.reference_value:.1%}", f"{100 * (score.value - score.reference_value):+.2f}"]
            job = [result.device, job_label(result.job, result.params)]
            yield [*job, score.metric, f"{score.value:.1%}", _interval(score), *against, f"{score.samples:,}"]


def score_sentence(score: Evaluation) -> str:
    """Such as `top1 91.2% on 297 samples (95% interval 87.5% to 94.0%; the reference has 91.6%)`."""
    reference = "" if score.reference_value is None else f"; the reference has {score.reference_value:.1%}"
    return f"{score.metric} {score.value:.1%} on {score.samples:,} samples (95% interval {_interval(score)}{reference})"


def _interval(score: Evaluation) -> str:
    return f"{score.low:.1%} to {score.high:.1%}"

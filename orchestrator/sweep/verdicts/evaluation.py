"""Whether a score over a data set is close enough to the reference's."""

from __future__ import annotations

from orchestrator.errors import JobError
from orchestrator.results.types import Result
from orchestrator.spec.evaluate import EvaluateSpec

_ROUNDING = 1e-9  # A drop of exactly the limit passes.


def require_score(result: Result, spec: EvaluateSpec | None) -> None:
    score = result.evaluation
    if not (spec and score) or spec.max_drop is None or score.reference_value is None:
        return
    if (drop := score.reference_value - score.value) > spec.max_drop + _ROUNDING:
        reference = f"{result.evidence.evaluation.reference}'s {score.reference_value:.1%}"
        problem = (
            f"{score.metric} is {score.value:.1%}, {100 * drop:.3g} points below {reference}, "
            f"and 'max_drop' allows {100 * spec.max_drop:g}"
        )
        result.verdict.accuracy = "mismatch"
        result.evidence.accuracy.reason = problem
        raise JobError("wrong-output", problem, "Quantize less, calibrate on more data, or raise 'max_drop'.")

"""What launches that took turns say, and when they have said enough."""

from __future__ import annotations

import math
from statistics import median

from orchestrator.results.metrics import like_times
from orchestrator.results.statistics import Shift, paired_shift
from orchestrator.results.types import Outcome, Pairing

FEWEST_PAIRS = 4
_FOR_ONE_JOB = 0.01  # This is the most that the chance of a false alarm may be.
_FOR_A_RUN = 0.05
_STRAY_MADS = 3
_NEVER_STRAY = 0.1


def of_metric(pairing: Pairing, name: str) -> Pairing:
    """A metric's pairs as if they were times, for the functions below. Their "regression" is then a rise."""
    samples = pairing.metrics[name]
    values = like_times([*samples.base, *samples.new])
    base = values[: len(samples.base)]
    new = values[len(samples.base) :]
    ratios = [after / before for before, after in zip(base, new, strict=True)]
    return pairing.model_copy(update={"base_ms": base, "new_ms": new, "ratios": ratios, "resolution_ms": 0})


def shift_in(pairing: Pairing) -> Shift:
    return paired_shift(
        _without_strays(pairing.ratios), pairing.resolution_ms / 2 / min(*pairing.base_ms, *pairing.new_ms)
    )


def p_value_of(pairing: Pairing) -> float:
    """It is corrected for the number of jobs."""
    moved = shift_in(pairing)
    return min(min(moved.p_slower, moved.p_faster) * pairing.jobs, 1)


def outcome_of(pairing: Pairing, threshold: float) -> Outcome:
    moved = shift_in(pairing)
    if p_value_of(pairing) < min(_FOR_ONE_JOB * pairing.jobs, _FOR_A_RUN) and abs(moved.change) > threshold:
        return "regression" if moved.change > 0 else "improvement"
    return "unchanged" if -threshold <= moved.low and moved.high <= threshold else "inconclusive"


def is_decided(pairing: Pairing) -> bool:
    """A change must be well clear of 0, or a small one would be reported whenever noise took it past the threshold."""
    moved = shift_in(pairing)
    outcome = outcome_of(pairing, pairing.threshold)
    is_clear = min(abs(moved.low), abs(moved.high)) > pairing.threshold / 2
    return outcome == "unchanged" or (outcome != "inconclusive" and is_clear)


def is_nearly_shown(pairing: Pairing) -> bool:
    """The interval shows a change, and only the stricter level is not yet met. Four pairs can never meet that."""
    moved = shift_in(pairing)
    seems_changed = abs(moved.change) > pairing.threshold and moved.low * moved.high > 0
    return seems_changed and outcome_of(pairing, pairing.threshold) == "inconclusive"


def _without_strays(ratios: list[float]) -> list[float]:
    """Now and then a launch is far slower for no cause that shows. Its pair is pulled in, or it would hide a change."""
    middle = median(ratios)
    reach = math.exp(max(_STRAY_MADS * median(abs(math.log(ratio / middle)) for ratio in ratios), _NEVER_STRAY))
    return [min(max(ratio, middle / reach), middle * reach) for ratio in ratios]

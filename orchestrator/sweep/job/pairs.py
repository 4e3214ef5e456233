"""Two staged jobs whose launches take turns, so that whatever else happens on the device happens to both."""

from __future__ import annotations

import time

from orchestrator.results.pairs import FEWEST_PAIRS, is_decided, is_nearly_shown, of_metric
from orchestrator.results.timings import resolution_of, time_of
from orchestrator.results.types import PairedSamples, Pairing
from orchestrator.sweep.job.trial import Trial

MOST_PAIRS = 60
MOST_PAIRS_IN_OVERTIME = 12


def launch_in_pairs(base: Trial, new: Trial, pairing: Pairing) -> bool:
    """Adds pairs to the new result until they decide or the budget ends. False if a side dropped out."""
    with new.timing():
        return _launch_in_pairs(base, new, pairing)


def _launch_in_pairs(base: Trial, new: Trial, pairing: Pairing) -> bool:
    fewest = max(FEWEST_PAIRS, new.task.launches)
    deadline = time.monotonic() + new.task.job.spec.stability.budget
    while base.job and new.job:
        # Each side goes first as often as the other, so that a device that is warming up favours neither.
        for first, second in ((base, new), (new, base)):
            first.take_turn()
            if not first.job:
                return False
            second.take_turn()
            if not (second.job and _note_pair(pairing, base, new)):
                return False
        if len(new.result.launches) >= fewest and _all_have_enough(pairing, is_late=time.monotonic() >= deadline):
            new.result.pairing = pairing
            return True
    return False


def _all_have_enough(pairing: Pairing, *, is_late: bool) -> bool:
    """A job that has metrics does not wait for a time which its clock is too coarse to settle."""
    if not all(has_enough(of_metric(pairing, name), is_late=is_late) for name in pairing.metrics):
        return False
    if not pairing.ratios:
        return True
    is_coarse = bool(pairing.metrics) and pairing.resolution_ms > pairing.threshold * min(pairing.base_ms)
    return has_enough(pairing, is_late=is_late or is_coarse)


def has_enough(pairing: Pairing, *, is_late: bool) -> bool:
    """A slow job's budget ends after few pairs, which must not let a plain slowdown pass as inconclusive."""
    count = len(pairing.ratios)
    if is_decided(pairing) or count >= MOST_PAIRS:
        return True
    return is_late and (count >= MOST_PAIRS_IN_OVERTIME or not is_nearly_shown(pairing))


def _note_pair(pairing: Pairing, base: Trial, new: Trial) -> bool:
    """False if there is nothing to compare: a launch was too short for its clock, and the job has no metrics."""
    for name, value in base.result.launches[-1].metrics.items():
        samples = pairing.metrics.setdefault(name, PairedSamples())
        samples.base.append(value)
        samples.new.append(new.result.launches[-1].metrics[name])
    base_ms, base_corrected_ms, new_ms, new_corrected_ms = (
        time_of(trial.result.launches[-1], trial.result.runtime, corrected=corrected) or 0
        for trial in (base, new)
        for corrected in (False, True)
    )
    if not (base_ms and new_ms) or len(pairing.ratios) < len(new.result.launches) - 1:
        for times in (pairing.base_ms, pairing.new_ms, pairing.ratios):
            times.clear()  # The pairs that could be timed are no fair sample.
        return bool(pairing.metrics)
    pairing.base_ms.append(base_ms)
    pairing.new_ms.append(new_ms)
    pairing.ratios.append(new_corrected_ms / base_corrected_ms)
    pairing.resolution_ms = max(resolution_of(base.result), resolution_of(new.result))
    return True

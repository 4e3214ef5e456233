"""What launches that took turns say about several variants, and when they have said enough."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, geometric_mean, stdev

from orchestrator.results.statistics import half_width

TIE = 0.03  # A smaller gap is a tie, however certain it is.
MOST_ROUNDS = 8
_ROUNDS_FOR_A_TIE = 3
_PLAINLY_SLOWER = 1.15  # It is enough to be this much slower in every round, if there have been two.

Times = Mapping[int, Sequence[float]]  # Each variant has one time for each round that it took part in.


def unbeaten(times: Times) -> list[int]:
    """Those that have not been beaten, the fastest first. One that missed a round is out."""
    rounds = max(map(len, times.values()), default=0)
    running = [one for one in times if len(times[one]) == rounds]
    if not rounds:
        return running
    running.sort(key=lambda one: _typical(times[one]))
    return [one for one in running if not _is_beaten(_ratios(times[one], times[running[0]]))]


def next_round(times: Times) -> list[int]:
    """Who is to launch, in order, or nobody if the race is over. Each goes first in turn."""
    running = unbeaten(times)
    if len(running) < 2:
        return []
    rounds = len(times[running[0]])
    if rounds >= MOST_ROUNDS or (rounds >= _ROUNDS_FOR_A_TIE and _are_close(times, running)):
        return []
    first = rounds % len(running)
    return sorted(running)[first:] + sorted(running)[:first]


def ties(times: Times) -> list[int]:
    """Those that the race could not tell apart. A race that was cut short does not turn a wide gap into a tie."""
    running = unbeaten(times)
    if not (running and (leader := times[running[0]])):
        return running
    widest = widest_tie(spread_of(leader))
    return [one for one in running if _typical(_ratios(times[one], leader)) <= 1 + widest]


def widest_tie(leaders_spread: float) -> float:
    """Only the leader's noise widens a tie. Otherwise a slower variant could win just by being erratic."""
    return max(leaders_spread, TIE)


def spread_of(times: Sequence[float]) -> float:
    """How much one launch differs from the next, as a share. It is 0 if there are too few to tell."""
    return stdev(map(math.log, times)) if len(times) >= _ROUNDS_FOR_A_TIE else 0


def _typical(values: Sequence[float]) -> float:
    """It forgives one stray round. Unlike the median, it does not forgive being slow in a third of them."""
    return geometric_mean(sorted(values)[1:-1] or values)


def _ratios(times: Sequence[float], leader: Sequence[float]) -> list[float]:
    return [own / best for own, best in zip(times, leader, strict=True)]


def _are_close(times: Times, running: Sequence[int]) -> bool:
    return all(_typical(_ratios(times[one], times[running[0]])) <= 1 + TIE for one in running)


def _is_beaten(ratios: Sequence[float]) -> bool:
    if len(ratios) < 2 or _typical(ratios) <= 1 + TIE:
        return False
    logs = [math.log(ratio) for ratio in ratios]
    return min(ratios) > _PLAINLY_SLOWER or fmean(logs) > half_width(logs)

"""The statistics of a score over a data set, and whether two such scores differ."""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Sequence
from statistics import NormalDist, fmean

from orchestrator.results.statistics import half_width, variance

_STEPS = 255  # A stored score takes one byte.


def interval_of(scores: Sequence[float]) -> tuple[float, float]:
    """The 95% confidence interval of the mean: Wilson's for right-or-wrong scores, and Student's for others."""
    mean = fmean(scores)
    count = len(scores)
    if set(scores) <= {0, 1}:
        weight = NormalDist().inv_cdf(0.975) ** 2 / count
        centre = (mean + weight / 2) / (1 + weight)
        margin = math.sqrt(weight * mean * (1 - mean) + weight**2 / 4) / (1 + weight)
    else:
        centre = mean
        margin = half_width(scores) if count > 1 else 1
    return max(0, min(centre - margin, mean)), min(1, max(centre + margin, mean))


def pack(scores: Sequence[float]) -> str:
    return base64.b64encode(zlib.compress(bytes(round(score * _STEPS) for score in scores), 9)).decode()


def unpack(packed: str) -> list[float]:
    return [step / _STEPS for step in zlib.decompress(base64.b64decode(packed))]


def p_lower(differences: Sequence[float]) -> float:
    """The chance of so large a drop, sample by sample, if the two models were equally good.

    Samples on which they agree say nothing. For right-or-wrong scores this is McNemar's exact test, which finds a drop
    that lies well inside each score's own interval.
    """
    from scipy.special import bdtr, stdtr

    moved = [one for one in differences if one]
    if not moved:
        return 1
    if len(set(map(abs, moved))) == 1:
        return float(bdtr(sum(one > 0 for one in moved), len(moved), 0.5))
    return float(stdtr(len(differences) - 1, fmean(differences) / math.sqrt(variance(differences) / len(differences))))

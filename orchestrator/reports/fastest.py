"""Which variant is fastest on each device, in the same words in every report."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from orchestrator.reports.grades import concerns, grade
from orchestrator.reports.metrics import amount
from orchestrator.reports.words import job_label
from orchestrator.results.comparison import THRESHOLD
from orchestrator.results.ranking import Place, Ranking
from orchestrator.results.types import Result

# A header that starts with `>` is a column of numbers.
FASTEST_HEADERS = ["Device", "Job", "Fastest", ">Average", "By how much"]
_MOST_NAMED = 3


@dataclass(frozen=True)
class Answer:
    ranking: Ranking

    @property
    def row(self) -> list[str]:
        margin = "; ".join(filter(None, [self.margin, self.caveat]))
        return [self.device, self.subject, self.winner, self.figure, margin]

    @property
    def device(self) -> str:
        return self.ranking.results[0].device

    @property
    def subject(self) -> str:
        """What the variants share: their job or else their model, and the parameters that are the same in all."""
        first = self.ranking.results[0]
        return job_label(first.job if self._is_one_job else PurePath(first.settings["model"]).name, self._shared)

    @property
    def winner(self) -> str:
        names = [self.name(place.result) for place in self.ranking.leaders]
        if len(names) < 2:
            return names[0] if names else "none"
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        return f"tie: {', '.join(names[:_MOST_NAMED])}{more}"

    @property
    def figure(self) -> str:
        places = self.ranking.places
        return amount(places[0].value if places else None, self.unit)

    @property
    def unit(self) -> str | None:
        return self.ranking.measure.unit or self.ranking.measure.metric

    @property
    def margin(self) -> str:
        ranking = self.ranking
        if len(ranking.places) < 2:
            return "the only variant with a usable result" if ranking.places else "no variant has a usable result"
        if len(ranking.leaders) == 1:
            return self._lead_over(ranking.places[1])
        tie = self._tie(ranking.leaders[-1])
        if ranking.runner_up is None:
            return tie
        return f"{tie}; {self.name(ranking.places[0].result)} is {self._lead_over(ranking.runner_up)}"

    @property
    def caveat(self) -> str:
        """What is in doubt about the results that the answer rests on, and how many could not take part."""
        ranking = self.ranking
        named = [place.result for place in (*ranking.leaders, ranking.runner_up) if place]
        doubts = dict.fromkeys(word for result in named if grade(result) == "doubtful" for word in concerns(result))
        reasons = dict.fromkeys(map(why_left_out, ranking.left_out))
        parts = [
            f"in doubt: {', '.join(doubts)}" if doubts else "",
            f"{len(ranking.left_out)} left out: {', '.join(reasons)}" if reasons else "",
        ]
        return "; ".join(filter(None, parts))

    def name(self, result: Result) -> str:
        """What tells a variant from the others."""
        own = {axis: value for axis, value in result.params.items() if axis not in self._shared}
        return job_label("" if self._is_one_job else result.job, own) or result.job

    @cached_property
    def _is_one_job(self) -> bool:
        return len({result.job for result in self.ranking.results}) == 1

    @cached_property
    def _shared(self) -> dict[str, Any]:
        first, *others = (result.params for result in self.ranking.results)
        return {axis: value for axis, value in first.items() if all(axis in p and p[axis] == value for p in others)}

    def _lead_over(self, place: Place) -> str:
        gap = place.gap
        assert gap is not None
        metric = self.ranking.measure.metric
        other = self.name(place.result)
        if gap.ratio is None:
            return f"ahead of {other}, which has {amount(place.value, self.unit)}"
        lead = f"{gap.ratio:.2f}x as good as {other} in {metric}" if metric else f"{gap.ratio:.2f}x as fast as {other}"
        if gap.interval is None:
            return f"{lead} (unconfirmed: one launch gives no interval)"
        return f"{lead} (95% interval {gap.interval[0]:.2f} to {gap.interval[1]:.2f})"

    @staticmethod
    def _tie(last: Place) -> str:
        ratio = last.gap.ratio if last.gap else None
        if ratio is None:
            return "too close to call"
        return f"{ratio - 1:.1%} apart, {'too close' if ratio - 1 <= THRESHOLD else 'but too noisy'} to call"


def why_left_out(result: Result) -> str:
    if result.error:
        return result.error.code
    return "mismatch" if result.verdict.accuracy == "mismatch" else "no figure"

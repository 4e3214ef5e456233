"""What the page shows to help choose a variant: the fastest on each device, and latency against accuracy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from orchestrator.reports.fastest import Answer, why_left_out
from orchestrator.reports.html.overview import rounded
from orchestrator.results.front import front
from orchestrator.results.ranking import can_win, rankings
from orchestrator.results.types import Result, Run

MOST_BARS = 5

Indexes = dict[int, int]  # These are the results' places in the run, by their `id`.


def choices(run: Run) -> dict[str, list[dict[str, Any]]]:
    indexes = {id(result): index for index, result in enumerate(run.results)}
    answers = [Answer(ranking) for ranking in rankings(run.results)]
    return {
        # A tuning has its own answer, and the fastest of its short launches may not be that.
        "answers": [_answer(answer, indexes) for answer in answers if run.tuning is None],
        "tradeoffs": [one for answer in answers for one in _tradeoffs(answer, indexes)],
    }


def _answer(answer: Answer, indexes: Indexes) -> dict[str, Any]:
    ranking = answer.ranking
    return {
        **{name: getattr(answer, name) for name in ("device", "subject", "winner", "unit", "margin", "caveat")},
        "leaders": [indexes[id(place.result)] for place in ranking.leaders],
        "places": [
            {"index": indexes[id(place.result)], "name": answer.name(place.result), "value": rounded(place.value)}
            for place in ranking.places[:MOST_BARS]
        ],
        "more": len(ranking.places[MOST_BARS:]),
    }


def _tradeoffs(answer: Answer, indexes: Indexes) -> Iterator[dict[str, Any]]:
    """Scores are set against each other only if they are of one metric on the same data."""
    groups: defaultdict[tuple[str, str | None], list[Result]] = defaultdict(list)
    for result in answer.ranking.results:
        if result.evaluation and result.latency_ms.avg:
            groups[result.evaluation.metric, result.evidence.evaluation.data].append(result)
    for (metric, _), scored in groups.items():
        if len(scored) > 1:
            on_front = set(map(id, front(scored, _costs)))
            points = [
                {"index": indexes[id(one)], "name": answer.name(one), "front": id(one) in on_front, **_point(one)}
                for one in sorted(scored, key=_costs)
            ]
            yield {"device": answer.device, "subject": answer.subject, "metric": metric, "points": points}


def _costs(result: Result) -> tuple[float, float]:
    assert result.evaluation is not None
    return result.latency_ms.avg or 0, -result.evaluation.value


def _point(result: Result) -> dict[str, Any]:
    ms, loss = _costs(result)
    return {
        "ms": rounded(ms),
        "score": rounded(-100 * loss),
        "fault": None if can_win(result) else why_left_out(result),
    }

"""What a report is made from, whatever its format."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from orchestrator.reports.grades import GRADES, Grade, concerns, grade
from orchestrator.reports.words import job_label
from orchestrator.results.types import Comparison, Difference, History, Identity, Result, Run, identity

T = TypeVar("T", Difference, History)

# Of a job's differences, the one that comes first here speaks for the job.
_PRESSING = ["regression", "drift", "improvement", "inconclusive"]


@dataclass(frozen=True)
class Entry:
    """One result, with all that is known about it."""

    result: Result
    # Both are by the metric's name, and the job's time is under None.
    differences: dict[str | None, Difference] = field(default_factory=dict)
    histories: dict[str | None, History] = field(default_factory=dict)

    @property
    def difference(self) -> Difference | None:
        """The most pressing of them."""
        return _most_pressing(self.differences.values()) if self.differences else None

    @property
    def changed(self) -> list[str]:
        """What else differs from the baseline. Only the difference in the job's time lists it."""
        return [text for one in self.differences.values() for text in one.changed]

    @property
    def label(self) -> str:
        return job_label(self.result.job, self.result.params)

    @property
    def grade(self) -> Grade:
        return grade(self.result)

    @property
    def concerns(self) -> list[str]:
        return concerns(self.result)


@dataclass(frozen=True)
class Report:
    run: Run
    comparison: Comparison | None = None
    histories: Sequence[History] = ()

    @cached_property
    def entries(self) -> list[Entry]:
        differences = _by_job(self.differences)
        histories = _by_job(self.histories)
        return [Entry(one, differences[_cell(one)], histories[_cell(one)]) for one in self.run.results]

    @property
    def differences(self) -> list[Difference]:
        return self.comparison.differences if self.comparison else []

    @cached_property
    def grades(self) -> Counter[Grade]:
        return Counter(entry.grade for entry in self.entries)

    @cached_property
    def outcomes(self) -> Counter[str]:
        """Each job counts once, however many metrics it has."""
        jobs = _by_job(self.differences)
        hidden = [one for one in self.differences if jobs[_cell(one)][one.metric] is not one]
        return Counter(one.outcome for one in [*(_most_pressing(job.values()) for job in jobs.values()), *hidden])

    @cached_property
    def changes(self) -> Counter[str]:
        """What differs from the baseline besides the figures, and in how many jobs."""
        return Counter(text for entry in self.entries for text in entry.changed)

    @property
    def not_run(self) -> int:
        return max(0, self.run.planned - len(self.run.results))

    @property
    def headline(self) -> str:
        """Such as `12 results: 1 failed, 11 trusted; 1 regressed`."""
        total = len(self.entries)
        counts = ", ".join(f"{self.grades[name]} {GRADES[name].word.lower()}" for name in GRADES if self.grades[name])
        parts = [f"{total} result{'' if total == 1 else 's'}: {counts}" if total else "No results"]
        if self.run.tuning is not None:  # A candidate that fails or is dropped is part of the search, and no bad news.
            parts = [f"A tuning of {total} candidate{'' if total == 1 else 's'}"]
        if self.outcomes["regression"]:
            parts.append(f"{self.outcomes['regression']} regressed")
        if self.outcomes["drift"]:
            parts.append(f"{self.outcomes['drift']} drifted")
        if self.comparison and not self.comparison.compared:
            parts.append("no job matches the baseline")
        if self.not_run:
            parts.append(f"{self.not_run} not run")
        return "; ".join(parts)


def _by_job(records: Iterable[T]) -> defaultdict[Identity, dict[str | None, T]]:
    """The first is kept, so that a job found only in the baseline cannot hide one of this run."""
    jobs: defaultdict[Identity, dict[str | None, T]] = defaultdict(dict)
    for record in records:
        jobs[_cell(record)].setdefault(record.metric, record)
    return jobs


def _most_pressing(differences: Iterable[Difference]) -> Difference:
    """At a tie, a metric that was measured says more than the time."""

    def rank(one: Difference) -> tuple[int, bool]:
        place = _PRESSING.index(one.outcome) if one.outcome in _PRESSING else len(_PRESSING)
        return place, one.metric is None or one.change is None

    return min(differences, key=rank)


def _cell(record: Result | Difference | History) -> Identity:
    """Differences and histories name the device that ran the job, and not its pool."""
    return identity(record.device, None, record.job, record.params)

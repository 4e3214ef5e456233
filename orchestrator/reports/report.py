"""What a report is made from, whatever its format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.reports.grades import GRADES, Grade, concerns, grade
from orchestrator.reports.words import job_label
from orchestrator.results.types import Comparison, Difference, History, Identity, Result, Run, identity


@dataclass(frozen=True)
class Entry:
    """One result, with all that is known about it."""

    result: Result
    difference: Difference | None
    history: History | None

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
        # The order is reversed, so that a job found only in the baseline cannot hide one of this run.
        differences = {_cell(one): one for one in reversed(self.differences)}
        histories = {_cell(one): one for one in self.histories}
        return [Entry(one, differences.get(_cell(one)), histories.get(_cell(one))) for one in self.run.results]

    @property
    def differences(self) -> list[Difference]:
        return self.comparison.differences if self.comparison else []

    @cached_property
    def grades(self) -> Counter[Grade]:
        return Counter(entry.grade for entry in self.entries)

    @cached_property
    def outcomes(self) -> Counter[str]:
        return Counter(difference.outcome for difference in self.differences)

    @property
    def not_run(self) -> int:
        return max(0, self.run.planned - len(self.run.results))

    @property
    def headline(self) -> str:
        """Such as `12 results: 1 failed, 11 trusted; 1 regressed`."""
        total = len(self.entries)
        counts = ", ".join(f"{self.grades[name]} {GRADES[name].word.lower()}" for name in GRADES if self.grades[name])
        parts = [f"{total} result{'' if total == 1 else 's'}: {counts}" if total else "No results"]
        if self.outcomes["regression"]:
            parts.append(f"{self.outcomes['regression']} regressed")
        if self.outcomes["drift"]:
            parts.append(f"{self.outcomes['drift']} drifted")
        if self.comparison and not self.comparison.compared:
            parts.append("no job matches the baseline")
        if self.not_run:
            parts.append(f"{self.not_run} not run")
        return "; ".join(parts)


def _cell(record: Result | Difference | History) -> Identity:
    """Differences and histories name the device that ran the job, and not its pool."""
    return identity(record.device, None, record.job, record.params)

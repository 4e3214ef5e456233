"""The answer that leads a run's output."""

from __future__ import annotations

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from orchestrator.reports.fastest import Answer
from orchestrator.reports.terminal.console import plain
from orchestrator.results.ranking import Ranking


def print_fastest(console: Console, rankings: Iterable[Ranking]) -> None:
    """A run with no variants prints nothing."""
    if answers := [_lines(Answer(ranking)) for ranking in rankings]:
        console.print(Text("\n").join([plain("fastest on each device", "bold"), *answers, Text()]), soft_wrap=True)


def _lines(answer: Answer) -> Text:
    return Text.assemble(
        plain(f"  {answer.device}: {answer.subject}: "),
        plain(answer.winner, "bold"),
        plain(f" at {answer.figure}" if answer.ranking.places else ""),
        plain(f"\n    {answer.margin}"),
        plain(f"\n    {answer.caveat}" if answer.caveat else "", "yellow"),
    )

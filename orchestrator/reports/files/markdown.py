"""A run as Markdown, for a pull request or a CI summary."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.reports.evaluation import SCORE_HEADERS, score_rows
from orchestrator.reports.evidence import movement
from orchestrator.reports.fastest import FASTEST_HEADERS, Answer
from orchestrator.reports.grades import GRADES
from orchestrator.reports.logs import log_tails
from orchestrator.reports.metrics import HEADERS, metric_rows
from orchestrator.reports.report import Entry, Report
from orchestrator.reports.sustained import long_run_table
from orchestrator.reports.tuning import FIGURE_HEADERS, TITLE, Choice, choices_in, figure_row
from orchestrator.reports.words import job_label, jobs_compared, number, printable
from orchestrator.results.ranking import rankings
from orchestrator.results.timings import average_ms
from orchestrator.results.types import Comparison, Failure

# Markup, and what a forge would turn into a link or an emoji. An underscore inside a word is neither.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def render(report: Report) -> str:
    blocks = [f"# orch run {_text(report.run.run_id)}", f"**{report.headline}**"]
    if choices := choices_in(report.run):
        blocks += [f"## {TITLE}", *(block for choice in choices for block in _choice(choice)), "## Results"]
    elif answers := [Answer(ranking).row for ranking in rankings(report.run.results)]:
        blocks += ["## Fastest on each device", _table(FASTEST_HEADERS, answers), "## Results"]
    if report.entries:
        headers = ["Device", "Job", "Verdict", ">Avg ms", ">±95%", ">p50", ">p99", ">Peak MB", "Notes"]
        blocks.append(_table(headers, map(_row, report.entries)))
    if scores := list(score_rows(report.run.results)):
        blocks += ["## Accuracy", _table(SCORE_HEADERS, scores)]
    if metrics := list(metric_rows(report.run.results)):
        blocks += ["## Metrics", _table(HEADERS, metrics)]
    if long_runs := long_run_table(report.run.results):
        blocks += ["## Sustained speed and energy", _table(*long_runs)]
    if report.comparison:
        blocks += _comparison(report.comparison, report.outcomes)
    if not_run := [[one.device, job_label(one.job, one.params)] for one in report.run.not_run]:
        blocks += ["## Not run", _table(["Device", "Job"], not_run)]
    failures = [(entry, error) for entry in report.entries if entry.grade == "failed" and (error := entry.result.error)]
    if failures:
        blocks += ["## Failures", *(block for failure in failures for block in _failure(*failure))]
    return "\n\n".join(blocks) + "\n"


def _choice(choice: Choice) -> Iterator[str]:
    yield f"### {_text(f'{choice.device}: {choice.winner}')}"
    if choice.best:
        yield f"**{number(choice.best.latency_ms.avg)} ms.** {_text(choice.margin)}."
    if facts := [f"- {label}: {_text(text)}" for label, text in choice.facts]:
        yield "\n".join(facts)
    if choice.front:
        yield "The front of latency, accuracy, size and memory:"
        yield _table(FIGURE_HEADERS, map(figure_row, choice.front))
    if choice.others:
        yield "The other candidates:"
        yield _table([*FIGURE_HEADERS, "Outcome"], ([*figure_row(one), choice.outcome(one)] for one in choice.others))


def _row(entry: Entry) -> list[str]:
    result = entry.result
    latency = entry.result.latency_ms
    width = result.evidence.stability.half_width
    return [
        result.device,
        entry.label,
        GRADES[entry.grade].word,
        number(average_ms(result)),
        "-" if width is None else f"{width:.1%}",
        *map(number, (latency.p50, latency.p99, result.peak_memory_mb)),
        "; ".join([*entry.concerns, *result.warnings]),
    ]


def _comparison(comparison: Comparison, outcomes: Counter[str]) -> Iterator[str]:
    yield f"## Against {_text(comparison.base)}"
    counts = f"{outcomes['regression']} regressed and {outcomes['unchanged']} unchanged"
    yield f"{jobs_compared(comparison.compared)}: {counts}, at {comparison.threshold * 100:g}%."
    notable = [one for one in comparison.differences if one.outcome != "unchanged" or one.changed]
    rows = [
        [one.device, job_label(one.job, one.params), one.outcome, movement(one), "; ".join(one.changed)]
        for one in sorted(notable, key=lambda one: (one.outcome != "regression", one.outcome != "drift"))
    ]
    if rows:
        yield _table(["Device", "Job", "Outcome", "Evidence", "What changed"], rows)


def _failure(entry: Entry, error: Failure) -> Iterator[str]:
    yield f"### {_text(f'{entry.result.device}: {entry.label}')}"
    yield f"**{_text(error.code)}**: {_text(error.message)}"
    if error.fix:
        yield f"Fix: {_text(error.fix)}"
    for name, tail in log_tails(entry.result).items():
        # The fence must be longer than any run of backticks in the log.
        fence = "```" + max(re.findall("`+", tail), key=len, default="")
        yield f"End of {_text(name)}:\n\n{fence}text\n{tail}\n{fence}"


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A header that starts with `>` is a column of numbers."""
    titles = [header.removeprefix(">") for header in headers]
    rules = ["--:" if header.startswith(">") else "---" for header in headers]
    return "\n".join(f"| {' | '.join(line)} |" for line in [titles, rules, *(map(_text, row) for row in rows)])


def _text(text: str) -> str:
    """One line that renders as itself. No escape stops `@name` from notifying someone, but a zero-width space does."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split())).replace("@", "@&#8203;")

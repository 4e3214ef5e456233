"""A tuning: its answers, and its candidates before it runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from orchestrator.reports.terminal.console import plain, table
from orchestrator.reports.tuning import FIGURE_HEADERS, TITLE, Choice, choices_in, figure_row, variant_name
from orchestrator.reports.words import number
from orchestrator.results.types import Run

_HEADERS = [header.lower().replace("mb", "MB") for header in FIGURE_HEADERS]


def print_tuning(console: Console, run: Run) -> None:
    choices = choices_in(run)
    console.print(plain(TITLE.lower(), "bold"))
    for choice in choices:
        _print_answer(console, choice)
    for choice in choices:
        _print_candidates(console, choice)
    to_finish = "" if run.state == "finished" else f"; finish it with `orch run --resume {run.run_id}`"
    console.print(plain(f"\nrun {run.run_id}: {run.state}{to_finish}"), soft_wrap=True)


def print_candidates(console: Console, tasks: Sequence[dict[str, Any]]) -> None:
    def row(task: dict[str, Any]) -> list[object]:
        settings = task["settings"]
        steps = [step.partition(" ")[0] for step in settings.get("prepare", [])]
        how = f"cannot run: {task['refused']}" if task["refused"] else " -> ".join(steps)
        return [task["device"], variant_name(task["params"]), how or None]

    console.print(table(["device", "candidate", "steps"], map(row, tasks)))
    console.print(f"\n{len(tasks)} candidates; each device was asked what it is, and nothing was run")


def _print_answer(console: Console, choice: Choice) -> None:
    figure = f" at {number(choice.best.latency_ms.avg)} ms" if choice.best else ""
    lines = [Text.assemble(plain(f"  {choice.device}: "), plain(choice.winner, "bold"), plain(figure))]
    if margin := choice.margin:
        lines.append(plain(f"    {margin[0].lower()}{margin[1:]}"))
    lines += [plain(f"    {label.lower()}: {text}", "yellow" * (label == "In doubt")) for label, text in choice.facts]
    console.print(Text("\n").join(lines), soft_wrap=True)


def _print_candidates(console: Console, choice: Choice) -> None:
    if front := choice.front:
        console.print(plain(f"\n{choice.device}: the front of latency, accuracy, size and memory", "bold"))
        console.print(table(_HEADERS, map(figure_row, front)))
        for one in front:
            if one is not choice.best and one.build and one.standing:
                console.print(plain(f"{variant_name(one.params)}: {one.standing.model}", "dim"), soft_wrap=True)
    if others := choice.others:
        console.print(plain(f"\n{choice.device}: the {'other ' if front else ''}candidates", "bold"))
        console.print(table([*_HEADERS, "outcome"], ([*figure_row(one), choice.outcome(one)] for one in others)))
    for fix in dict.fromkeys(one.error.fix for one in others if one.error and one.error.code != "wrong-output"):
        if fix:
            console.print(plain(f"  fix: {fix}"), soft_wrap=True)

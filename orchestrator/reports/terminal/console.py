"""Building blocks for the terminal. Text always goes through `plain`, so that it is never read as markup."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from orchestrator.reports.terminal.columns import Cell, Column, Columns
from orchestrator.reports.words import printable

STYLES = {
    **dict.fromkeys(["ok", "accelerator", "match", "cool", "stable", "quiet", "improvement"], "green"),
    **dict.fromkeys(
        [
            "skipped",
            "warning",
            "partial",
            "throttled",
            "noisy",
            "busy",
            "drift",
            "interrupted",
            "unfinished",
            "inconclusive",
        ],
        "yellow",
    ),
    **dict.fromkeys(["failed", "fallback", "mismatch", "regression", "still-failing"], "red"),
}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that went away, such as `head`, is no reason to stop a sweep."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def make_console(*, stderr: bool = False) -> Console:
    console = _Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000  # A log has no right margin to wrap at.
    return console


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style)


def coloured(word: str) -> Text:
    return plain(word, STYLES.get(word, ""))


def print_texts(console: Console, texts: Iterable[tuple[str, str]]) -> None:
    """Each is a text and its style. They are not wrapped, and go in one call, which costs more than a line does."""
    segments = (Segment(printable(text), console.get_style(style or "none")) for text, style in texts)
    console.print(Segments(segments), crop=False)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Columns:
    """A header that starts with `>` is a column of numbers."""
    columns = [Column(one[1:], is_numeric=True, wraps=False) if one.startswith(">") else Column(one) for one in headers]
    return Columns(columns, [list(map(_cell, row)) for row in rows])


def heading(text: str) -> Columns:
    return Columns([Column(style="bold")], [[printable(text)]])


def labelled(rows: Iterable[tuple[str, object]]) -> Columns:
    return Columns([Column(wraps=False, style="dim"), Column()], [list(map(_cell, row)) for row in rows])


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        return printable(value)
    return value if isinstance(value, Text) else "-" if value is None else printable(str(value))

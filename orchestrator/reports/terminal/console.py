"""Building blocks for the terminal. Text always goes through `plain`, so that it is never read as markup."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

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


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """A header that starts with `>` is a column of numbers."""
    built = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        numeric = header.startswith(">")
        built.add_column(
            header.removeprefix(">"), justify="right" if numeric else "left", overflow="fold", no_wrap=numeric
        )
    for row in rows:
        built.add_row(*(cell if isinstance(cell, Text) else plain("-" if cell is None else cell) for cell in row))
    return built

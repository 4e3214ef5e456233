"""What `orch clean` freed."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console

from orchestrator.reports.terminal.console import plain, table
from orchestrator.reports.terminal.tables import print_failure
from orchestrator.reports.words import size
from orchestrator.results.types import Cleaned


def print_cleaned(console: Console, cleaned: Sequence[Cleaned], *, dry_run: bool) -> None:
    if rows := [[one.kind, one.name, size(one.bytes)] for one in cleaned if not one.error]:
        console.print(table(["what", "name", ">size"], rows))
    for one in cleaned:
        if one.error:
            print_failure(console, one.name, one.error, "red")
    console.print(plain(f"\n{'would free' if dry_run else 'freed'} {size(sum(one.bytes for one in cleaned))}"))

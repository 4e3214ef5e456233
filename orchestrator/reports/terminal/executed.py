"""What `orch exec` got from each device."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console

from orchestrator.reports.terminal.console import plain
from orchestrator.results.types import Executed


def print_executed(console: Console, results: Sequence[Executed]) -> None:
    for one in results:
        lines = [*one.stdout.splitlines(), *one.stderr.splitlines()]
        if one.error:
            heading = f"{one.error.code}: {one.error.message}"
            lines.append(f"fix: {one.error.fix}")
        else:
            heading = f"exit status {one.exit_status}" if one.exit_status else "ok"
        console.print(plain(f"{one.device}: {heading}", "green" if one.exit_status == 0 else "red"), soft_wrap=True)
        if lines:
            console.print(plain("\n".join(f"  {line}" for line in lines)), soft_wrap=True)

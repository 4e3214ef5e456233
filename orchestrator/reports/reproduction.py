"""What it takes to run a result's job again."""

from __future__ import annotations

import shlex
from pathlib import Path

from orchestrator.devices.bundle import recipe
from orchestrator.reports.words import job_label
from orchestrator.results.types import Result


def command_of(result: Result) -> str | None:
    """A runtime's command is only in the recipe, which is large, so it is read only for a failure."""
    if command := result.settings.get("command"):
        return str(command)
    launched = recipe.launch_in(Path(result.artifacts)) if result.status == "failed" and result.artifacts else None
    return launched.command if launched else None


def replay_line(result: Result, run_id: str) -> str | None:
    """It works from any folder. A job that ended before its files were chosen can only be run anew."""
    folder = Path(result.artifacts)
    if result.status == "skipped" or len(folder.parents) < 3:
        return None
    store = ["--store", str(folder.parents[2])]
    if result.status == "failed" and not (folder / recipe.NAME).exists():
        return shlex.join(["orch", "run", "--rerun-failed", run_id, *store])
    label = job_label(result.job, result.params)
    flags = ["--from", result.device, *store]
    arguments = [*flags, "--", label] if label.startswith("-") else [label, *flags]
    return shlex.join(["orch", "replay", run_id, *arguments])

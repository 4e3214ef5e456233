"""A vendor's command line, pasted after `orch bench --`, as a job."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator import registry


@dataclass(frozen=True)
class CommandLine:
    runtime: str  # The flags are options of this runtime.
    # From the words and the kit's folder, it gives the model, the flags, and the variables that were set in front.
    split: Callable[[Sequence[str], Path | None], tuple[str | None, dict[str, Any], dict[str, str]]]


def job_from(words: Sequence[str], kit: Path | None) -> dict[str, Any]:
    """The job keys that the words stand for. They may be just the name of a model."""
    reader = next(backend.command_line for backend in registry.backends() if backend.command_line)
    model, options, env = reader.split(words, kit)
    keys = {"model": model, "runtime": options and reader.runtime, "options": options, "env": env}
    return {key: value for key, value in keys.items() if value}

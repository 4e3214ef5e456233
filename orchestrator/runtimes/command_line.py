"""A vendor's command line, pasted after `orch bench --`, as a job."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator import registry
from orchestrator.errors import InputError


@dataclass(frozen=True)
class CommandLine:
    program: str  # A line that names this program is read by `split`.
    runtime: str  # The flags are options of this runtime.
    # From the words and the kit's folder, it gives the model, the flags, and the variables that were set in front.
    split: Callable[[Sequence[str], Path | None], tuple[str | None, dict[str, Any], dict[str, str]]]
    takes_bare_flags: bool = False  # Flags that follow no program's name are its own. Only one backend may say so.


def job_from(words: Sequence[str], kit: Path | None) -> dict[str, Any]:
    """The job keys that the words stand for. They may be just the name of a model."""
    reader = _reader_of(words)
    if reader is None:
        if len(words) > 1:
            raise InputError(f"unexpected argument '{words[1]}'", "Give one model; put a program's own flags after --.")
        return {"model": words[0]} if words else {}
    model, options, env = reader.split(words, kit)
    keys = {"model": model, "runtime": options and reader.runtime, "options": options, "env": env}
    return {key: value for key, value in keys.items() if value}


def _reader_of(words: Sequence[str]) -> CommandLine | None:
    readers = [backend.command_line for backend in registry.backends() if backend.command_line]
    for reader in readers:
        if re.search(rf"(^|[\s/]){re.escape(reader.program)}([\s\\]|$)", " ".join(words)):
            return reader
    has_flags = any(word.startswith("-") for word in words)
    return next((reader for reader in readers if reader.takes_bare_flags and has_flags), None)

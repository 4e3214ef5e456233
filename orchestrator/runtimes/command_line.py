"""A vendor's command line, pasted after `orch bench --`, as a job."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator import registry
from orchestrator.errors import InputError
from orchestrator.runtimes.pasted_line import PastedLine, read_line
from orchestrator.runtimes.shell_words import words_in


@dataclass(frozen=True)
class CommandLine:
    program: str  # A line that names this program is this backend's.
    runtime: str  # The flags are options of this runtime.
    job_keys: Callable[[PastedLine, Path | None], dict[str, Any]]  # It is also given the kit's folder.
    takes_bare_flags: bool = False  # Flags that follow no program's name are its own. Only one backend may say so.


def job_from(line: str | Sequence[str], kit: Path | None) -> tuple[dict[str, Any], str | None]:
    """The job keys that shell text or its words stand for, and the URL of the device that they name.

    They may be just the name of a model.
    """
    readers = [backend.command_line for backend in registry.backends() if backend.command_line]
    text = line if isinstance(line, str) else " ".join(line)
    if reader := next((one for one in readers if _names(text, one.program)), None):
        pasted = read_line(line, reader.program)
    else:
        words = words_in(line)
        has_flags = any(word.startswith("-") for word in words)
        reader = next((one for one in readers if one.takes_bare_flags and has_flags), None)
        if reader is None:
            if len(words) > 1:
                fix = "Give one model; put a program's own flags after --."
                raise InputError(f"unexpected argument '{words[1]}'", fix)
            return {"model": words[0]} if words else {}, None
        pasted = PastedLine(words)
    keys = {"env": pasted.env, **reader.job_keys(pasted, kit)}
    keys["runtime"] = keys.get("options") and reader.runtime
    return {key: value for key, value in keys.items() if value}, pasted.device


def _names(text: str, program: str) -> bool:
    """A flag's value does not count, as in `--model_dir=x/PROGRAM`."""
    return bool(re.search(rf"(^|\s)(?!-)(\S*[/;&'\"])?{re.escape(program)}([\s\\;'\"]|$)", text))

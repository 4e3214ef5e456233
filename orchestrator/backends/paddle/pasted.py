"""A `benchmark_bin` command line, pasted after `--`, as the options of a `paddle-lite` job."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from orchestrator.errors import InputError

_PATHS = ("model_file", "param_file", "uncombined_model_dir", "optimized_model_file", "input_data_path", "config_path")
_OUTPUTS = ("result_path", "output_data_path")
_SWITCHES = ("enable_memory_profile", "enable_op_time_profile", "show_output_elem")


def split_arguments(words: Sequence[str], kit: Path | None) -> tuple[str | None, dict[str, Any], dict[str, str]]:
    """The model, the pasted flags, and the variables that were set in front of the program's name."""
    rest, env = _without_program([word for given in words for word in _unquoted(given) if word.strip("\\ \n")])
    model = rest.pop(0) if rest and not rest[0].startswith("-") else None
    flags: dict[str, Any] = {}
    while rest:
        word = rest.pop(0)
        name, assigned, value = word.lstrip("-").partition("=")
        if not word.startswith("-"):
            raise InputError(f"unexpected argument '{word}'", "Give one model; put benchmark_bin's own flags after --.")
        if not assigned and name.removeprefix("no") in _SWITCHES:
            name, value = name.removeprefix("no"), "false" if name.startswith("no") else "true"
        elif not assigned and rest:
            value = rest.pop(0)
        if value:
            flags["optimized_model_file" if name == "optimized_model_path" else name] = value
    for name in flags.keys() & {*_PATHS}:
        flags[name] = ":".join(_on_host(path, kit) for path in flags[name].split(":"))
    for name in flags.keys() & {*_OUTPUTS}:  # Output files come back among the artefacts, so only their names matter.
        flags[name] = ":".join(PurePosixPath(path).name for path in flags[name].split(":"))
    return model, flags, env


def _unquoted(word: str) -> list[str]:
    """A whole command line may come as one word, as it is written for `adb shell`."""
    if not re.search(r"benchmark_bin[\s\\]+-", word):
        return [word]
    try:
        return shlex.split(word.replace("\\\n", " "))
    except ValueError as error:
        raise InputError(f"cannot read the pasted line: {error}", "Check its quotes.") from error


def _without_program(words: list[str]) -> tuple[list[str], dict[str, str]]:
    names = [None if word.startswith("-") else PurePosixPath(word).name for word in words]
    if "benchmark_bin" not in names:
        return words, {}
    position = names.index("benchmark_bin")
    before = words[2:position] if words[:2] == ["adb", "shell"] else words[:position]
    env = {match[1]: match[2] for word in before if (match := re.fullmatch(r"(\w+)=(.*)", word, re.ASCII))}
    others = [word for word in before if word.partition("=")[0] not in env]
    if len(others) > 1:  # One word may be the model.
        problem = f"'{' '.join(others)}' cannot come before benchmark_bin"
        raise InputError(problem, "Paste from the program's name on. Only NAME=VALUE may stand in front of it.")
    return [*others, *words[position + 1 :]], env


def _on_host(path: str, kit: Path | None) -> str:
    """The line was written for a device, so look for ever shorter ends of its path, here and in the kit."""
    parts = PurePosixPath(path).parts
    ends = (Path(*parts[start:]) for start in range(len(parts)))
    return next(
        (str(folder / end) for end in ends for folder in (Path(), kit or Path()) if (folder / end).exists()), path
    )

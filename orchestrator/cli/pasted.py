"""A `benchmark_bin` command line, pasted after `--`, as the options of a `paddle-lite` job."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from orchestrator.errors import InputError

_PATHS = ("model_file", "param_file", "uncombined_model_dir", "optimized_model_file", "input_data_path", "config_path")
_OUTPUTS = ("result_path", "output_data_path")
_SWITCHES = ("enable_memory_profile", "enable_op_time_profile", "show_output_elem")


def split_arguments(words: Sequence[str], kit: Path | None) -> tuple[str | None, dict[str, Any]]:
    """The model, and the pasted flags. The program's own name may be among them."""
    rest = [word for word in words if word.strip() not in ("", "\\") and PurePosixPath(word).name != "benchmark_bin"]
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
    for name in flags.keys() & {*_OUTPUTS}:  # they come back among the artefacts
        flags[name] = ":".join(PurePosixPath(path).name for path in flags[name].split(":"))
    if model is None and not flags:
        raise InputError("there is no model", "Name one, such as builtin:mobilenet_v1, or paste its flags after --.")
    return model, flags


def _on_host(path: str, kit: Path | None) -> str:
    """The line was written for a device, so look for ever shorter ends of its path, here and in the kit."""
    parts = PurePosixPath(path).parts
    ends = (Path(*parts[start:]) for start in range(len(parts)))
    return next(
        (str(folder / end) for end in ends for folder in (Path(), kit or Path()) if (folder / end).exists()), path
    )

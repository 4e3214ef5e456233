"""A `benchmark_bin` command line, pasted after `--`, as the keys of a `paddle-lite` job."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath
from typing import Any

from orchestrator.backends.paddle.steps import PARTITION_FILE_VARIABLES
from orchestrator.errors import InputError
from orchestrator.runtimes.pasted_line import PastedLine

_PATHS = ("model_file", "param_file", "uncombined_model_dir", "optimized_model_file", "input_data_path", "config_path")
_OUTPUTS = ("result_path", "output_data_path")
_SWITCHES = ("enable_memory_profile", "enable_op_time_profile", "show_output_elem")


def job_keys(line: PastedLine, kit: Path | None) -> dict[str, Any]:
    model, flags = _split(line.arguments)
    for name in flags.keys() & {*_PATHS}:
        flags[name] = ":".join(line.on_host(path, kit) for path in flags[name].split(":"))
    for name in flags.keys() & {*_OUTPUTS}:  # Output files come back among the artefacts, so only their names matter.
        flags[name] = ":".join(PurePosixPath(path).name for path in flags[name].split(":"))
    if "input_shape" in flags:
        flags.setdefault("inputs_as_pasted", True)
    env, files = dict(line.env), []
    for name in env.keys() & {*PARTITION_FILE_VARIABLES}:
        if os.path.isfile(file := line.on_host(env[name], kit)):
            env[name] = Path(file).name
            files.append(file)
    return {"model": model, "options": flags, "env": env, "files": files}


def _split(words: list[str]) -> tuple[str | None, dict[str, Any]]:
    """The model, if one comes first, and the flags as gflags reads them."""
    rest = list(words)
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
    return model, flags

"""Calling a worker in a subprocess of its toolchain's Python, and caching what it leaves."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from orchestrator.errors import JobError
from orchestrator.host.cache import cached, key_of
from orchestrator.host.cores import CORES
from orchestrator.host.hashes import sha256_of
from orchestrator.host.masking import Mask
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.models.toolchains.worker_code import packages_of, worker_files

MAIN = Path(__file__).with_name("workers") / "main.py"
LOG_LIMIT = 1 << 20

_QUIET = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
_NO_INSTALLS = {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1"}
_CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "TF_CPP_MIN_LOG_LEVEL": "2"}


@dataclass(frozen=True)
class Tool:
    """A worker, and where it runs."""

    toolchain: str | None  # Without one, it runs in orch's own environment.
    function: str  # It is written as "package.module:function".
    packages: tuple[str, ...]  # The versions of these are part of the build's key.
    # It finds the versions of programs that are not Python packages, and finds none where they are not installed.
    programs: Callable[[], dict[str, str]] | None = None

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]


@dataclass(frozen=True)
class ToolResult:
    folder: Path
    report: dict[str, Any]  # The worker returned this.
    versions: dict[str, str]
    cached: bool


class ToolFailed(JobError):
    """`refused` means that the worker found the model or the options at fault, and said why."""

    def __init__(self, message: str, fix: str, log: str, *, refused: bool = False) -> None:
        super().__init__("build-failed", message, fix)
        self.log, self.refused = log, refused


def call(tool: Tool, request: Mapping[str, Any], toolchains: Toolchains, timeout: float) -> ToolResult:
    """`request` holds the fields of a worker's `Request`. Its paths count by their content, not by where they are."""
    if toolchains.delegate:
        return cast(ToolResult, toolchains.delegate(tool, request, timeout))
    python = toolchains.python(tool.toolchain) if tool.toolchain else Path(sys.executable)
    versions = _versions(python, tool) | (tool.programs() if tool.programs else {})
    content = content_of(request)
    key = key_of(tool.function, versions, content, [sha256_of(file) for file in (MAIN, *worker_files(tool.module))])
    fresh = []

    def fill(folder: Path) -> None:
        with toolchains.once(f"{key} {timeout}"), CORES.working():
            _run(python, tool, request, folder, timeout, toolchains.mask)
        fresh.append(folder)

    folder = cached("builds", key, fill)
    return ToolResult(folder, json.loads((folder / "report.json").read_bytes()), versions, cached=not fresh)


def content_of(request: Mapping[str, Any]) -> str:
    return json.dumps(request, sort_keys=True, default=lambda path: sha256_of(path) if path.is_file() else "folder")


def _run(python: Path, tool: Tool, request: Mapping[str, Any], folder: Path, timeout: float, mask: Mask) -> None:
    (folder / "request.json").write_text(json.dumps(request, default=str), encoding="utf-8")
    command = [str(python), "-u", "-X", "faulthandler", str(MAIN), tool.function, *map(str, packages_of(tool.module))]
    with (folder / "tool.log").open("w+b") as file:
        # The worker watches its stdin, and so stops itself if orch dies.
        streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": file, "stderr": file}
        with subprocess.Popen(command, cwd=folder, env=_environment(tool), start_new_session=True, **streams) as worker:
            try:
                status: int | None = worker.wait(timeout)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(worker.pid, signal.SIGKILL)
        file.seek(max(0, file.seek(0, os.SEEK_END) - LOG_LIMIT))
        log = mask.text(file.read().decode(errors="replace"))
    if status is None:
        raise ToolFailed(f"it was stopped after {timeout:g} s", "Raise the step's 'timeout'.", log)
    if (folder / "failure.json").exists():
        failure = json.loads((folder / "failure.json").read_bytes())
        raise ToolFailed(mask.text(failure["message"]), failure["fix"], log, refused=failure["refused"])
    if status != 0 or not (folder / "report.json").exists():
        raise ToolFailed(_crash(status, log), "", log)


def _crash(status: int, log: str) -> str:
    ending = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
    own_words = [line.strip() for line in log.partition("Fatal Python error")[0].splitlines() if line.strip()]
    return f"the tool {ending}" + (f" after saying: {own_words[-1][-400:]}" if own_words else "")


def _environment(tool: Tool) -> dict[str, str]:
    # Without cached bytecode, importing torch or TensorFlow takes several times as long.
    foreign = ("PYTHONPATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE") if tool.toolchain else ()
    inherited = {name: value for name, value in os.environ.items() if name not in foreign}
    return {**inherited, **_QUIET, **_NO_INSTALLS, **_CPU_ONLY}


def _versions(python: Path, tool: Tool) -> dict[str, str]:
    fix = f"Install {' and '.join(tool.packages)} there, or remove it from 'toolchains' in the inventory."
    try:
        installed = _installed(python, tuple(_environment(tool).items()))
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise JobError("toolchain", f"{python} does not run as Python 3.8 or later", fix) from error
    # A package may go by a longer name, as tensorflow-cpu does.
    found = {name: installed.get(name) or installed.get(f"{name}-cpu") for name in tool.packages}
    return {name: version for name, version in found.items() if version}


@lru_cache
def _installed(python: Path, environment: tuple[tuple[str, str], ...]) -> dict[str, str]:
    command = [str(python), str(MAIN), "--versions"]
    output = subprocess.check_output(command, env=dict(environment), stderr=subprocess.DEVNULL, timeout=120)
    return dict(json.loads(output))

"""Vendors' tools conflict with each other, so each gets a Python environment of its own, made on first need."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator import registry
from orchestrator.errors import InputError, JobError, raise_all, suggest
from orchestrator.host.cache import cache_root, cached, key_of
from orchestrator.host.cores import CORES
from orchestrator.host.masking import NO_MASK, Mask
from orchestrator.host.pip import uv_sources
from orchestrator.models.toolchains.interpreters import find_python

INSTALL_TIMEOUT_S = 3600


@dataclass(frozen=True)
class Toolchain:
    """A Python environment on the host, which is installed on first need."""

    name: str
    purpose: str
    python: str
    requirements: tuple[str, ...]  # Without any, orch cannot install it, and the user must name an environment.
    size: str
    hosts: tuple[str, ...] = ()  # Its wheels exist only for these, if any are listed.
    alone: tuple[str, ...] = ()  # These requirements are installed without their own.


def check_names(named: Mapping[str, object]) -> None:
    unknown = [name for name in named if name not in registry.toolchains()]
    unknown = [name for name in unknown if not registry.failure_behind("toolchain", name, registry.toolchains())]
    raise_all(InputError(f"unknown toolchain '{name}'", suggest(name, registry.toolchains())) for name in unknown)


def require_obtainable(name: str | None, named: Mapping[str, object]) -> None:
    """An unknown one is left to fail the job that comes to need it."""
    toolchain = registry.toolchains().get(name or "")
    if toolchain and toolchain.name not in named and not toolchain.requirements:
        problem = f"orch cannot install the {name} toolchain ({toolchain.purpose}), which is not on PyPI"
        fix = f"Install it from its vendor for Python {toolchain.python}, and {_own(toolchain.name)}"
        raise InputError(problem, fix)


class Toolchains:
    """The environments of one run, shared by its threads. `named` holds the Pythons that the user supplies."""

    def __init__(self, named: Mapping[str, Path], notify: Callable[[str], None], mask: Mask = NO_MASK) -> None:
        self._named, self._notify = named, notify
        self.mask = mask  # A tool inherits the host's variables, so what it prints may hold a secret.
        self._failures: dict[str, JobError] = {}
        self.delegate: Callable[..., Any] | None = None  # If it is set, it runs each tool on another machine instead.

    def python(self, name: str) -> Path:
        if found := self.find(name):
            return found
        require_obtainable(name, self._named)
        folder = _folder(name)
        if (folder / "bin/python").is_symlink():  # The Python that it was made from has gone.
            remove(name)
        try:
            return cached(str(folder.parent), folder.name, lambda draft: self._install(name, draft)) / "bin/python"
        except InputError as error:
            raise JobError("toolchain", error.message, "Set ORCH_TOOLCHAINS to a writable folder.") from error

    def find(self, name: str) -> Path | None:
        """The environment's Python, if nothing need be installed."""
        if name not in self._named:
            python = _folder(name) / "bin/python"
            return python if python.exists() else None
        python = self._named[name] / "bin/python" if self._named[name].is_dir() else self._named[name]
        if not os.access(python, os.X_OK):
            problem = f"the {name} toolchain, {python}, is not a program"
            raise JobError("toolchain", problem, "Name the environment's Python under 'toolchains' in the inventory.")
        return python

    @contextmanager
    def once(self, key: str) -> Iterator[None]:
        """What failed for one device fails at once for those that were waiting, and is tried again in the next run."""
        if key in self._failures:
            raise self._failures[key]
        try:
            yield
        except JobError as error:
            self._failures[key] = error
            raise

    def _install(self, name: str, folder: Path) -> None:
        environment = registry.toolchains()[name]
        host = f"{platform.system()} {platform.machine()}"
        with self.once(name), CORES.working():
            if environment.hosts and host not in environment.hosts:
                raise JobError("toolchain", f"{name} has no wheels for {host}", f"Use another host, or {_own(name)}")
            self._notify(f"installing the {name} toolchain ({environment.size}) in {folder.parent}")
            # Given only a version, uv downloads that Python.
            python = find_python(environment.python) or environment.python
            _uv(name, "venv", "--relocatable", "--no-project", "--python", str(python), str(folder))
            install = ("pip", "install", "--python", str(folder), *uv_sources())
            _uv(name, *install, *(one for one in environment.requirements if one not in environment.alone))
            if environment.alone:
                _uv(name, *install, "--no-deps", *environment.alone)


def remove(name: str) -> bool:
    """Delete the environment, and those of earlier pins. False if there was none."""
    from filelock import FileLock

    found = list(filter(_is_installed, _folder(name).parent.glob(f"{name}-{'[0-9a-f]' * 8}")))
    for folder in found:
        with FileLock(folder.with_suffix(".lock")):
            doomed = folder.with_suffix(".draft")  # It is renamed first, so that nobody sees it half deleted.
            shutil.rmtree(doomed, ignore_errors=True)
            if folder.is_dir():
                shutil.rmtree(folder.rename(doomed))
    return bool(found)


def _is_installed(folder: Path) -> bool:
    """A user's own `torch-20240101` has such a name too, but uv makes an environment relocatable only if asked."""
    settings = folder / "pyvenv.cfg"
    return not folder.is_symlink() and settings.is_file() and b"relocatable = true" in settings.read_bytes()


def _folder(name: str) -> Path:
    root = Path(os.environ.get("ORCH_TOOLCHAINS") or cache_root() / "toolchains").expanduser().absolute()
    toolchain = registry.toolchain(name)
    return root / f"{name}-{key_of(toolchain.python, toolchain.requirements)[:8]}"


def _uv(name: str, *arguments: str) -> None:
    try:
        command = [sys.executable, "-m", "uv", "--quiet", "--color=never", *arguments]
        subprocess.run(command, check=True, capture_output=True, text=True, timeout=INSTALL_TIMEOUT_S)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        said = " ".join(error.stderr.split())[:600] if isinstance(error.stderr, str) else "it took too long"
        fix = f"Check the network and the free space, then run `orch toolchain install {name}`; or {_own(name)}"
        raise JobError("toolchain", f"cannot install the {name} toolchain: {said}", fix) from error


def _own(name: str) -> str:
    return f"name a Python that has it in the inventory: toolchains: {{{name}: PATH}}."

"""Runs one worker function on the `request.json` of the current folder, and leaves `report.json` or `failure.json`."""

from __future__ import annotations

import importlib
import importlib.metadata
import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path

PROTOCOL = "orchestrator.models.toolchains.workers.protocol"


class _BarePackages:
    """Finds packages without running their `__init__.py`, which imports what only the host's Python has."""

    def __init__(self, folders: list[Path]) -> None:
        self._parents = {folder.name: folder.parent for folder in folders}

    def owns(self, name: str) -> bool:
        return name.partition(".")[0] in self._parents

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not self.owns(name):
            return None
        folder = self._parents[name.partition(".")[0]].joinpath(*name.split("."))
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        return spec if folder.is_dir() else None


@contextmanager
def _importing_from(packages: list[Path]) -> Iterator[None]:
    """Afterwards the bare packages are forgotten, so that a user's script which imports orch gets the real one."""
    finder = _BarePackages(packages)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in list(filter(finder.owns, sys.modules)):
            del sys.modules[name]


def main(function: str, packages: list[Path]) -> None:
    folder = Path.cwd()
    threading.Thread(target=_stop_with_orch, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A tool that asks a question gets no answer, rather than hanging.
    module, name = function.split(":")
    try:
        with _importing_from(packages):
            protocol = importlib.import_module(PROTOCOL)
            worker = getattr(importlib.import_module(module), name)
        request = protocol.Request.read(folder)
        report = worker(request)
        for _ in range(sum(chunk["count"] for chunk in request.chunks) - request.row):
            worker(request)
        (folder / "report.json").write_text(json.dumps(report or {}))
    except Exception as error:  # noqa: BLE001 (vendors' tools raise anything)
        traceback.print_exc()
        (folder / "failure.json").write_text(json.dumps(protocol.describe_failure(error)))
    os._exit(0)  # Some tools hang or crash while Python shuts down.


def _stop_with_orch(pipe: int) -> None:
    os.read(pipe, 1)
    os.killpg(0, signal.SIGKILL)


def _print_versions() -> None:
    # The order is reversed so that the first on the path, which is the one imported, wins.
    packages = reversed(list(importlib.metadata.distributions()))
    print(json.dumps({str(package.metadata["Name"]).lower(): package.version for package in packages}))


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    if sys.argv[1] == "--versions":
        _print_versions()
    else:
        main(sys.argv[1], list(map(Path, sys.argv[2:])))

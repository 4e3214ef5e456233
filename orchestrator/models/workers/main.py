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
import types
from pathlib import Path


def main(function: str) -> None:
    folder = Path.cwd()
    threading.Thread(target=_stop_with_orch, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a tool that asks a question gets no answer, rather than hanging
    # This Python does not have orch, so the folder is loaded as a package of its own.
    package = sys.modules["orch_workers"] = types.ModuleType("orch_workers")
    package.__path__ = [str(Path(__file__).parent)]
    protocol = importlib.import_module("orch_workers.protocol")
    module, name = function.split(":")
    try:
        report = getattr(importlib.import_module(f"orch_workers.{module}"), name)(protocol.Request.read(folder))
        (folder / "report.json").write_text(json.dumps(report or {}))
    except Exception as error:  # noqa: BLE001 (vendors' tools raise anything)
        traceback.print_exc()
        (folder / "failure.json").write_text(json.dumps(protocol.describe_failure(error)))
    os._exit(0)  # some tools hang or crash while Python shuts down


def _stop_with_orch(pipe: int) -> None:
    os.read(pipe, 1)
    os.killpg(0, signal.SIGKILL)


def _print_versions() -> None:
    packages = reversed(list(importlib.metadata.distributions()))  # the first on the path is the one imported
    print(json.dumps({str(package.metadata["Name"]).lower(): package.version for package in packages}))


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    if sys.argv[1] == "--versions":
        _print_versions()
    else:
        main(sys.argv[1])

"""This machine as a device."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Collection
from functools import partial
from typing import IO

from orchestrator.transports.base import Sink
from orchestrator.transports.common import BaseTransport
from orchestrator.transports.operation import Operation
from orchestrator.transports.streams import Streams, drain


class LocalTransport(BaseTransport):
    def __init__(self, peer: str, withheld: Collection[str] = ()) -> None:
        """Commands inherit orch's own variables, except those named in `withheld`."""
        super().__init__(peer)
        self._withheld = withheld

    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        home = os.path.expanduser("~")
        process = subprocess.Popen(
            ["sh", "-c", command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=home if os.path.isdir(home) else "/",
            env=self._environment(),
            start_new_session=True,  # A terminal's Ctrl-C is for orch, which then stops its jobs in order.
        )
        assert process.stdin and process.stdout and process.stderr
        streams.feed(partial(_write, process.stdin), process.stdin.close)
        operation.on_failure(partial(_terminate, process))
        errors = operation.spawn(partial(_read, process.stderr, streams.stderr))
        _read(process.stdout, streams.stdout)
        errors.join()
        status = process.wait()
        return status if status >= 0 else 128 - status

    def interact(self, command: str) -> None:
        before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell.
        try:
            subprocess.run(["sh", "-c", command], env=self._environment(), check=False)
        finally:
            signal.signal(signal.SIGINT, before)

    def _environment(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name not in self._withheld}


def _write(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(data)
    pipe.flush()


def _read(pipe: IO[bytes], deliver: Sink) -> None:
    with pipe:
        drain(partial(os.read, pipe.fileno()), deliver)


def _terminate(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:  # Once it is reaped, its id may be someone else's.
        os.killpg(process.pid, signal.SIGTERM)

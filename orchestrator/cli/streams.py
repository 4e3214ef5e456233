"""The command's own stdout and stderr, either of which may be closed, full, or a pipe that nobody reads."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress
from typing import Any

_STDOUT, _STDERR = 1, 2


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        with suppress(OSError):
            return super().write(data) or len(data)  # A full pipe that does not block gives None.
        return len(data)


def forgive_stderr() -> None:
    """Stderr only tells of the work, so what cannot be written to it is dropped and the work goes on."""
    # A closed stream's number would go to the next file that is opened, and children would write into that file.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
        os.set_inheritable(spare, True)
    os.close(spare)
    buffer = io.BufferedWriter(_Forgiving(_STDERR, "w", closefd=False))
    encoding = getattr(sys.stderr, "encoding", "utf-8")
    sys.stderr = io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True)
    sys.stdout = sys.stdout or open(_STDOUT, "w", encoding=encoding, closefd=False)  # noqa: SIM115 (it stays open)


def flush_stdout() -> None:
    """Raises `OSError` if the output was lost, unless its reader has left. Python's own last flush then cannot fail."""
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)
        if not isinstance(error, BrokenPipeError):
            raise

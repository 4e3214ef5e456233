"""Running a package client, and passing on its progress."""

from __future__ import annotations

import queue
import re
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import shorten
from typing import IO

# It is told what is going on, at least every second, and may raise to end the work.
OnStep = Callable[[str], None]


class FetchFailed(Exception):
    """Its text is what the client said."""


def run_client(
    command: Sequence[str | Path],
    step: str,
    on_step: OnStep,
    *,
    progress: str = "(?!)",
    env: Mapping[str, str] | None = None,
) -> str:
    """Returns the client's output, less the lines that match `progress`, whose first group is shown after `step`."""
    lines: queue.Queue[str | None] = queue.Queue()
    said = []
    shown = step
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env, errors="replace"
    ) as client:
        threading.Thread(target=_read, args=(client.stdout, lines), daemon=True).start()
        try:
            while True:
                on_step(shown)
                with suppress(queue.Empty):
                    if (line := lines.get(timeout=1)) is None:
                        break
                    if found := re.search(progress, line):
                        shown = f"{step}: {found[1]}"
                    else:
                        said.append(line)
        except BaseException:
            client.kill()
            raise
    if client.returncode:
        raise FetchFailed(shorten("".join(said[-12:]), 600, placeholder=" ...") or f"status {client.returncode}")
    return "".join(said)


def _read(output: IO[str], lines: queue.Queue[str | None]) -> None:
    with suppress(ValueError):  # The pipe is closed when the work is ended early.
        for line in output:
            lines.put(line)
    lines.put(None)

"""Notes how long the agent's threads waited for a core during the timed inferences, in the rows of `load.sh`."""

from __future__ import annotations

import glob
import os
import time
from contextlib import contextmanager, suppress
from typing import Iterator

from device_agents.engines import OUT


def spare_the_supervisor() -> None:
    """It then stops looking at this process's threads, which would cost the inferences a little time."""
    with open(".orch/sees-own-load", "w"):
        pass


@contextmanager
def noting_load() -> Iterator[None]:
    # The finest counts are read nearest to the inferences, so that reading the others is not counted in them.
    before = [*_cores(), *_threads(), *_clocks()]
    yield
    after = [*_clocks(), *_threads(), *_cores()]
    with open(os.path.join(OUT, "sensors.log"), "a", encoding="ascii") as log:
        log.write("".join(f"timed|{row}\n" for row in [*before, "end|", *after]))


def _clocks() -> Iterator[str]:
    yield f"at|{time.perf_counter()}"
    yield f"ticks|{time.process_time() * 100}"


def _threads() -> Iterator[str]:
    for path in glob.glob("/proc/self/task/*/schedstat"):
        with suppress(OSError), open(path, encoding="ascii") as file:  # The thread may have ended.
            yield f"thread {path.split('/')[-2]}|{file.read().strip()}"


def _cores() -> Iterator[str]:
    if hasattr(os, "sched_getaffinity"):
        yield "allowed|" + ",".join(map(str, os.sched_getaffinity(0)))
    with suppress(OSError), open("/proc/stat", encoding="ascii") as file:
        yield from ["|".join(line.strip().split(None, 1)) for line in file if line.startswith("cpu")]

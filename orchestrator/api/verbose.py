"""Showing each command that a device is sent."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def logging_commands(wanted: bool) -> Iterator[None]:
    log = logging.getLogger("orch.commands")
    with ExitStack() as undo:
        if wanted:
            handler = logging.StreamHandler()
            undo.callback(log.setLevel, log.level)
            undo.callback(log.removeHandler, handler)
            log.setLevel(logging.DEBUG)
            log.addHandler(handler)
        yield

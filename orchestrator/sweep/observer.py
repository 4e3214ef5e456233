"""How a sweep tells the outside what it is doing."""

from __future__ import annotations

import logging

from orchestrator.results.types import Result
from orchestrator.sweep.planning.plan import Plan, Task


class Observer:
    """Called from the devices' threads. This one only logs notices."""

    def planned(self, plan: Plan) -> None:
        """The run is about to start."""

    def notice(self, device: str, text: str) -> None:
        """Something that the user should know, such as a new host key."""
        logging.getLogger("orch").warning("%s: %s", device, text)

    def step(self, task: Task, text: str) -> None:
        """The task has moved on to another step."""

    def transfer(self, task: Task, sent: int, total: int) -> None:
        """Bytes pushed so far."""

    def finished(self, result: Result) -> None:
        """The result has been stored."""

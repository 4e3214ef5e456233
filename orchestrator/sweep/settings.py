"""How to run a plan, as opposed to what is in it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from orchestrator.results.comparison import THRESHOLD
from orchestrator.results.types import Identity, Result, Run

WAIT_S = 3600


@dataclass(frozen=True)
class Settings:
    verify: bool = False
    baseline: Run | None = None
    threshold: float = THRESHOLD
    wait: float = WAIT_S  # This is how long to wait for a device that another run holds.
    fail_on_drift: bool = False

    @cached_property
    def baseline_results(self) -> dict[Identity, Result]:
        return {result.identity: result for result in self.baseline.results} if self.baseline else {}

"""What the jobs on one device know of it between them."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from orchestrator.devices.remote.sensors import read_sensors
from orchestrator.host.masking import NO_MASK, Mask
from orchestrator.results.types import Reading

if TYPE_CHECKING:
    from orchestrator.devices.remote.job_folder import JobFolder


@dataclass
class DeviceState:
    reading: Reading = field(default_factory=Reading)  # The latest one comes with each staging and each launch.
    read_at: float = -math.inf
    # Jobs seem to change the links or subfolders in these, so trying to reuse them would only cost round trips.
    altered_folders: set[str] = field(default_factory=set)
    distrust_cache: bool = False
    mask: Mask = NO_MASK  # Whatever comes back from the device goes through this.
    timing: bool = False  # While this is set, any other command would disturb a measurement.
    # Their launches may be running with nobody waiting for them, as after a lost link.
    unattended: list[JobFolder] = field(default_factory=list)

    def note_reading(self, text: str) -> None:
        self.reading = (read_sensors(text) or [Reading()])[-1]
        self.read_at = time.monotonic()

    def stop_unattended(self) -> None:
        while self.unattended:
            self.unattended[-1].stop()
            self.unattended.pop()

    def clear_the_way(self, for_job: JobFolder | None = None) -> None:
        """Nothing may run beside a launch or a push. A launch whose result is still wanted is left to finish."""
        for folder in [one for one in self.unattended if one is not for_job]:
            if folder.released:
                folder.stop()
            else:
                folder.wait_for_launch()
            self.unattended.remove(folder)

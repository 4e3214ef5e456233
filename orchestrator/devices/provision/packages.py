"""What a backend says that its runtime needs on a device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.errors import JobError

# This numpy is the one that the host's tests run with.
NUMPY = "numpy==2.4.6"


@dataclass(frozen=True)
class DevicePackages:
    """Every version is pinned, so that a baseline's runtime does not move by itself."""

    module: str  # A device whose Python can import this has the runtime already.
    platforms: Mapping[str, int]  # Each has the megabytes that the whole environment takes on a device.
    wheels: Sequence[str]  # The runtime's own comes first. No other requirement is installed.
    wheels_mb: int  # This is roughly what they take to download.
    debian: Sequence[str] = ()  # These serve a platform that has no wheels.
    unused: Sequence[str] = ()  # These globs match what the agent never loads, among the installed modules.
    # The runtime loads these files from the device, whose own programs must then be of the same platform.
    device_libraries: Sequence[str] = ()


class CannotProvision(JobError):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__("not-applicable", cause, fix)

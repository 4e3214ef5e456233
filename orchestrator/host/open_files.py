"""How many devices this process can work on at once, given its limit of open files."""

from __future__ import annotations

import os
import resource

_FOR_EACH_DEVICE = 10  # Starting one local command takes eight for a moment.
_FOR_THE_REST = 32
_MOST = 10_240  # macOS calls its hard limit infinite, but may refuse more than this.


def make_room_for(devices: int) -> int:
    """Raises the soft limit as far as these devices need and the hard one allows. Returns how many of them fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return devices
    taken = len(os.listdir("/dev/fd")) + _FOR_THE_REST
    wanted = min(taken + devices * _FOR_EACH_DEVICE, _MOST if hard == resource.RLIM_INFINITY else hard)
    if wanted > soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return min(devices, max(1, (max(soft, wanted) - taken) // _FOR_EACH_DEVICE))

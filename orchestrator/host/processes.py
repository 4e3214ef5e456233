"""Tells whether the process that left something on a device still runs on this machine."""

from __future__ import annotations

import os
import socket
from contextlib import suppress
from pathlib import Path

from orchestrator.host.cache import key_of


def machine() -> str:
    """Equal only where a pid means the same process: containers may share a host name, but not a pid namespace."""
    with suppress(OSError):
        return key_of(Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid"))
    return key_of(socket.gethostname())


def exists(pid: int) -> bool:
    try:
        os.kill(max(pid, 1), 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True

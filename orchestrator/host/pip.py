"""The user's pip settings, which uv does not read. They are how people point at a mirror or at a CPU build of torch."""

from __future__ import annotations

import os

_SETTINGS = {"PIP_FIND_LINKS": "--find-links", "PIP_INDEX_URL": "--default-index"}


def uv_sources() -> list[str]:
    return [f"{flag}={one}" for key, flag in _SETTINGS.items() for one in os.getenv(key, "").split()]

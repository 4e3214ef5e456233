"""The user's pip settings, which uv does not read. They are how people point at a mirror or at a CPU build of torch."""

from __future__ import annotations

import configparser
import os
from contextlib import suppress


def uv_sources() -> list[str]:
    flags = [f"--find-links={one}" for one in os.getenv("PIP_FIND_LINKS", "").split()]
    index = os.getenv("PIP_INDEX_URL") or _configured_index()
    return [*flags, f"--default-index={index}"] if index else flags


def _configured_index() -> str | None:
    """What `pip config set global.index-url` wrote, unless uv has been given an index of its own."""
    if os.getenv("UV_DEFAULT_INDEX") or os.getenv("UV_INDEX_URL"):
        return None
    files = ["/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf", os.getenv("PIP_CONFIG_FILE", "")]
    settings = configparser.RawConfigParser()
    with suppress(configparser.Error, UnicodeError):  # pip itself reports a broken file.
        settings.read(map(os.path.expanduser, files))
    return settings.get("global", "index-url", fallback=None)

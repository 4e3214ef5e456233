"""Shell text for a device. Users' text enters a command only through these functions."""

from __future__ import annotations

import re
from functools import cache
from importlib import resources
from pathlib import PurePosixPath
from shlex import quote


@cache
def script(name: str) -> bytes:
    """One of the sh scripts in `device_agents`."""
    return resources.files("device_agents").joinpath(name).read_bytes()


def ownership() -> bytes:
    """The functions that tell what orch made on a device, and remove it."""
    return script("remove.sh") + script("owned.sh")


def removal(*paths: str) -> str:
    """Shell text that deletes folders of orch's own, even read-only ones. More can follow it on the same line."""
    return f"{_on_one_line('remove.sh')}remove {' '.join(map(quote, paths))}; " if paths else ""


@cache
def _on_one_line(name: str) -> str:
    """For a short script that a logged command carries. Its comments must have lines to themselves."""
    lines = [line.strip() for line in script(name).decode().splitlines() if line and not line.startswith("#")]
    return "".join(line + (" " if line.endswith((" {", " do")) else "; ") for line in lines)


def quote_path(path: str) -> str:
    """A device path as one shell word, in which a leading `~` means the device's home."""
    if path == "~" or path.startswith("~/"):
        return '"$HOME"' + (quote(path[1:]) if path[1:] else "")
    return quote(path)


def quote_glob(pattern: str) -> str:
    """A relative path as one shell word, in which only `*` and `?` are special."""
    return "./" + "".join(part if part in "*?" else quote(part) for part in re.split(r"([*?])", pattern))


def export(name: str, value: str) -> str:
    """Set a variable to literal text. A search path keeps the device's own value after the new one."""
    if name in ("PATH", "PYTHONPATH") or name.endswith("_LIBRARY_PATH"):
        folders = [folder for folder in value.split(":") if folder not in ("", f"${name}", f"${{{name}}}")]
        return prepend(name, ":".join(map(quote_path, folders))) if folders else ""
    return f"export {name}={quote(value)}"


def prepend(name: str, word: str) -> str:
    # Assigned before it is exported, because some shells split the arguments of `export` at spaces.
    return f'{name}={word}"${{{name}:+:${name}}}"; export {name}'


def glob_regex(pattern: str) -> re.Pattern[str]:
    """For the normalised paths that `quote_glob` matches."""
    parts = re.split(r"(\*+|\?)", str(PurePosixPath(pattern)))
    return re.compile("".join("[^/]*" if "*" in part else "[^/]" if part == "?" else re.escape(part) for part in parts))

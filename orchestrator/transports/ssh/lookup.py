"""Works out each host's settings once, and again only after the config has changed."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.transports.address import Address
from orchestrator.transports.ssh import builtin_reader, openssh_reader
from orchestrator.transports.ssh.config_file import ConfigError, Lines, read_lines, ssh_folder
from orchestrator.transports.ssh.settings import Settings


@dataclass
class _Answer:
    """Each has a lock of its own, so that a slow answer holds up only those who ask about the same host."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    lines: Lines = ()
    settings: Settings | None = None


_ANSWERS: dict[tuple[Path, Address], _Answer] = {}


def config_path(named: Path | None) -> Path:
    return named.expanduser().absolute() if named else ssh_folder() / "config"


def look_up(address: Address, named: Path | None) -> Settings:
    """`named` is the device's `ssh_config`. Raises `ConfigError`."""
    path = config_path(named)
    if named and (path.is_dir() or not path.exists()):
        raise ConfigError("it is a folder" if path.is_dir() else "there is no such file", "Correct 'ssh_config'.")
    lines = read_lines(path)
    answer = _ANSWERS.setdefault((path, address), _Answer())
    with answer.lock:
        if answer.settings is None or answer.lines != lines:
            # The user's own file is often shared with a Mac or a newer ssh, whose keywords this client does not know.
            asked = openssh_reader.read(address, path, lines, skip_unknown=not named) if lines else None
            answer.settings = asked or builtin_reader.read(address, lines)
            answer.lines = lines
        return answer.settings

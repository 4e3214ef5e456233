"""What an ssh config says about one host, and the tokens that stand for parts of it."""

from __future__ import annotations

import getpass
import hashlib
import os
import pwd
import re
import socket
from dataclasses import dataclass
from pathlib import Path

DEFAULT_KNOWN_HOSTS = ("~/.ssh/known_hosts", "~/.ssh/known_hosts2")


@dataclass(frozen=True)
class Settings:
    """Paths and commands are as the config writes them, with their tokens."""

    alias: str
    host: str
    port: int
    user: str
    identity_files: tuple[str, ...] = ()
    certificate_files: tuple[str, ...] = ()
    identities_only: bool = False
    known_hosts: tuple[str, ...] = DEFAULT_KNOWN_HOSTS
    strict_host_keys: bool = False
    host_key_alias: str | None = None
    proxy_command: str | None = None
    proxy_jump: str | None = None

    def expand(self, text: str, letters: str | None = None) -> str:
        """Replace the tokens, or only those in `letters`. Any other percent sign stays."""
        tokens = {key: value for key, value in self._tokens().items() if letters is None or key in letters}
        return re.sub(r"%(.)", lambda token: tokens.get(token[1], token[0]), text)

    def expand_path(self, text: str, home: str | None = None) -> str:
        """Replace a leading tilde, tokens and variables, in one pass so that no value is expanded again."""
        tokens = self._tokens()
        tokens["d"] = home or tokens["d"]

        def value(found: re.Match[str]) -> str:
            if found["token"]:
                return tokens.get(found["token"], found[0])
            if found["variable"]:
                return os.environ.get(found["variable"], found[0])
            return tokens["d"] if found[0] == "~" else os.path.expanduser(found[0])

        return re.sub(r"^~[^/]*|%(?P<token>.)|\$\{(?P<variable>\w+)\}", value, text)

    def _tokens(self) -> dict[str, str]:
        here = socket.gethostname()
        connection = os.fsencode(f"{here}{self.host}{self.port}{self.user}")
        return {
            "%": "%",
            "C": hashlib.sha1(connection, usedforsecurity=False).hexdigest(),
            "d": str(Path.home()),
            "h": self.host,
            "i": str(os.getuid()),
            "k": self.host_key_alias or self.alias,
            "L": here.partition(".")[0],
            "l": here,
            "n": self.alias,
            "p": str(self.port),
            "r": self.user,
            "u": local_user(),
        }


def account() -> pwd.struct_passwd | None:
    """This user's entry in the password file, which a container may lack."""
    try:
        return pwd.getpwuid(os.getuid())
    except KeyError:
        return None


def local_user() -> str:
    if entry := account():
        return entry.pw_name
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def unless_none(value: str | None) -> str | None:
    return None if value is None or value.lower() == "none" else value


def file_names(values: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(unless_none, values)))

"""Where a device is, and how to log in to it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from orchestrator.errors import InputError

_FORMS = "Write local://, adb://SERIAL, adb://HOST:PORT or ssh://USER@HOST:PORT, with an IPv6 host in [brackets]."
_SSH = re.compile(r"(?:(?P<user>.+)@)?(?:\[(?P<ipv6>[^\]\s]+)\]|(?P<host>[^:@/\s\[\]]+))(?::(?P<port>\d{1,5}))?")
# These names reach ssh's arguments and a ProxyCommand's shell. OpenSSH refuses the same ones.
_UNSAFE_HOST = re.compile(r"""^-|[\x00-\x1f'`"$\\;&<>|(){},]""")
_UNSAFE_USER = re.compile(r"""(^|\s)-|[\x00-\x1f'`";&<>|(){}]|\\$""")


@dataclass(frozen=True)
class Address:
    """A parsed device URL. For adb, `host` is the serial as adb knows it, port included."""

    scheme: str
    host: str = ""
    user: str | None = None
    port: int | None = None

    def __str__(self) -> str:
        host = f"[{self.host}]" if self.scheme == "ssh" and ":" in self.host else self.host
        return f"{self.scheme}://{f'{self.user}@' if self.user else ''}{host}{f':{self.port}' if self.port else ''}"


@dataclass(frozen=True)
class Login:
    """A device's ssh settings. What is left out comes from `ssh_config`, or else `~/.ssh/config`."""

    identity_file: Path | None = None
    password_env: str | None = None
    known_hosts: Path | None = None
    legacy_ssh: bool = False
    ssh_config: Path | None = None
    accept_any_host_key: bool = False


def parse_address(url: str) -> Address:
    scheme, separator, rest = url.strip().partition("://")
    if not separator and "@" in scheme:
        scheme, rest = "ssh", scheme
    scheme = scheme.lower()
    rest = rest.rstrip("/")
    if ":" in rest.rpartition("@")[0]:  # The message must not repeat the URL.
        raise InputError("a URL must not hold a password", "Put it in a variable and name that in 'password_env'.")
    if scheme == "local" and separator and not rest:
        return Address("local")
    if scheme == "adb" and rest:
        return Address("adb", rest)
    if scheme == "ssh" and (match := _SSH.fullmatch(rest)):
        port = int(match["port"]) if match["port"] else None
        if port is None or 0 < port < 65536:
            return _ssh_address(match["ipv6"] or match["host"], match["user"] and unquote(match["user"]), port)
    raise InputError(f"'{url}' is not a device URL", _FORMS)


def _ssh_address(host: str, user: str | None, port: int | None) -> Address:
    for kind, name, unsafe in (("host", host, _UNSAFE_HOST), ("user", user, _UNSAFE_USER)):
        if name and unsafe.search(name):
            fix = "A name must not start with a dash, or hold quotes, brackets or a shell's operators."
            raise InputError(f"{name!r} is not a {kind} name", fix)
    return Address("ssh", host, user, port)

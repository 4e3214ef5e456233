"""Turns an address into the hops that lead to it, following `~/.ssh/config`."""

from __future__ import annotations

import getpass
import glob
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import paramiko

from orchestrator.errors import InputError
from orchestrator.transports.address import Address, Login, parse_address
from orchestrator.transports.operation import reason, unreachable

_MAX_DEPTH = 8  # Jump hosts or includes that go deeper than this are a loop.
_DIRECTIVE = re.compile(r"\s*(\w+)[\s=]+(.*)")


@dataclass(frozen=True)
class Hop:
    """One ssh server, and how to log in to it."""

    host: str
    port: int
    user: str
    identity_files: tuple[Path, ...]
    identities_only: bool
    known_hosts: tuple[Path, ...]
    known_as: str
    proxy_command: str | None
    password_env: str | None
    legacy: bool

    def __str__(self) -> str:
        return str(Address("ssh", self.host, self.user, self.port))


def ssh_folder() -> Path:
    return Path.home() / ".ssh"


def route(address: Address, login: Login, via: Address | None) -> list[Hop]:
    """Every hop from this machine to `address`, in order."""
    path = ssh_folder() / "config"
    try:
        return _route(address, login, [via] if via else [], "\n".join(_lines(path)), _MAX_DEPTH)
    except (OSError, ValueError, KeyError, InputError, paramiko.SSHException) as error:
        cause = error.message if isinstance(error, InputError) else reason(error)
        raise unreachable(f"cannot use {path}: {cause}", "Correct that file.") from error


def _route(address: Address, login: Login, jumps: list[Address], config: str, depth: int) -> list[Hop]:
    if not depth:
        raise ValueError("its jump hosts form a loop")
    hop, proxy_jump = _resolve(address, login, config)
    if not jumps and proxy_jump.lower() != "none":
        jumps = [parse_address("ssh://" + jump.strip().removeprefix("ssh://")) for jump in proxy_jump.split(",")]
        if jumps[-1] == address:  # A ProxyJump under `Host *` also matches the jump host itself.
            jumps = []
    if not jumps:
        return [hop]
    jump_login = Login(identity_file=login.identity_file, known_hosts=login.known_hosts)
    return [*_route(jumps[-1], jump_login, jumps[:-1], config, depth - 1), hop]


def _resolve(address: Address, login: Login, config: str) -> tuple[Hop, str]:
    """The hop itself, and its ProxyJump setting."""
    # The first value wins, so the URL's user and port go on top, where %r and %p see them too.
    given = "".join(f"{key} {value}\n" for key, value in (("User", address.user), ("Port", address.port)) if value)
    options = paramiko.SSHConfig.from_text(given + config).lookup(address.host)
    host = options["hostname"]
    port = int(options.get("port", 22))
    identity_files = [login.identity_file] if login.identity_file else []
    identity_files += [Path(name) for name in options.get("identityfile", []) if name.lower() != "none"]
    hop = Hop(
        host=host,
        port=port,
        user=options.get("user") or getpass.getuser(),
        identity_files=tuple(path.expanduser() for path in identity_files),
        identities_only=options.get("identitiesonly", "").lower() == "yes",
        known_hosts=_known_hosts(login, options.get("userknownhostsfile", ""), host),
        known_as=options.get("hostkeyalias", host if port == 22 else f"[{host}]:{port}").lower(),
        proxy_command=options.get("proxycommand"),
        password_env=login.password_env,
        legacy=login.legacy_ssh,
    )
    return hop, options.get("proxyjump", "none")


def _known_hosts(login: Login, setting: str, host: str) -> tuple[Path, ...]:
    if login.known_hosts:
        return (login.known_hosts.expanduser(),)
    names = ["/dev/null"] if setting.lower() == "none" else setting.replace("%d", "~").replace("%h", host).split()
    return tuple(Path(name.strip('"')).expanduser() for name in names) or (ssh_folder() / "known_hosts",)


def _lines(path: Path, block: str = "Host *", depth: int = _MAX_DEPTH) -> Iterator[str]:
    """A config file with each Include spliced in, since paramiko ignores them."""
    if not depth:
        raise ValueError("its includes form a loop")
    for line in path.read_text(errors="replace").splitlines() if path.is_file() else []:
        directive = _DIRECTIVE.match(line)
        keyword = directive[1].lower() if directive else ""
        if directive and keyword == "include":
            for pattern in shlex.split(directive[2], comments=True):
                for name in sorted(glob.glob(str(ssh_folder() / Path(pattern).expanduser()))):
                    yield from _lines(Path(name), block, depth - 1)
                    yield block  # The included file may have opened blocks of its own.
        else:
            block = line if keyword in ("host", "match") else block
            yield line if keyword == "proxycommand" else re.sub(r"\s+#[^\"]*$", "", line)

"""Turns an address into the hops that lead to it, following the ssh config."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.transports.address import Address, Login, parse_address
from orchestrator.transports.operation import unreachable
from orchestrator.transports.ssh.config_file import ConfigError
from orchestrator.transports.ssh.lookup import config_path, look_up
from orchestrator.transports.ssh.settings import Settings, unless_none

_MAX_DEPTH = 8  # Jump hosts that go deeper than this are a loop.
_PROXY_TOKENS = "%hknpr"


@dataclass(frozen=True)
class Hop:
    """One ssh server, and how to log in to it."""

    host: str
    port: int
    user: str
    identity_files: tuple[Path, ...]
    certificate_files: tuple[Path, ...]
    identities_only: bool
    known_hosts: tuple[Path, ...]
    known_as: str
    strict_host_keys: bool
    accept_any_host_key: bool
    proxy_command: str | None
    password_env: str | None
    legacy: bool

    def __str__(self) -> str:
        return str(Address("ssh", self.host, self.user, self.port))


def route(address: Address, login: Login, via: Address | None) -> list[Hop]:
    """Every hop from this machine to `address`, in order."""
    try:
        return _route(address, login, [via] if via else [], _MAX_DEPTH)
    except ConfigError as error:
        raise unreachable(f"cannot use {config_path(login.ssh_config)}: {error}", error.fix) from error


def _route(address: Address, login: Login, jumps: list[Address], depth: int) -> list[Hop]:
    if not depth:
        raise ConfigError("its jump hosts form a loop")
    settings = look_up(address, login.ssh_config)
    hop = _hop(settings, login)
    if not jumps and settings.proxy_jump:
        jumps = [_jump(word) for word in settings.expand(settings.proxy_jump, _PROXY_TOKENS).split(",")]
        if jumps[-1] == address:  # A ProxyJump under `Host *` also matches the jump host itself.
            jumps = []
    if not jumps:
        return [hop]
    jump_login = Login(identity_file=login.identity_file, known_hosts=login.known_hosts, ssh_config=login.ssh_config)
    return [*_route(jumps[-1], jump_login, jumps[:-1], depth - 1), hop]


def _jump(word: str) -> Address:
    try:
        return parse_address("ssh://" + word.strip().removeprefix("ssh://"))
    except InputError as error:
        raise ConfigError(f"ProxyJump: {error.message}") from error


def _hop(settings: Settings, login: Login) -> Hop:
    def paths(names: Iterable[str]) -> tuple[Path, ...]:
        return tuple(Path(settings.expand_path(name)) for name in names)

    named_key = (login.identity_file.expanduser(),) if login.identity_file else ()
    known_hosts = paths(filter(unless_none, settings.known_hosts)) or (Path(os.devnull),)
    name = settings.host if settings.port == 22 else f"[{settings.host}]:{settings.port}"
    return Hop(
        host=settings.host,
        port=settings.port,
        user=settings.user,
        identity_files=named_key + paths(settings.identity_files),
        certificate_files=paths(settings.certificate_files),
        identities_only=settings.identities_only,
        known_hosts=(login.known_hosts.expanduser(),) if login.known_hosts else known_hosts,
        known_as=(settings.host_key_alias or name).lower(),
        strict_host_keys=settings.strict_host_keys,
        accept_any_host_key=login.accept_any_host_key,
        proxy_command=settings.proxy_command and settings.expand(settings.proxy_command, _PROXY_TOKENS),
        password_env=login.password_env,
        legacy=login.legacy_ssh,
    )

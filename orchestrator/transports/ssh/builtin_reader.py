"""Reads a config as OpenSSH does, on a machine that has no ssh client.

paramiko's reader will not do: it ignores `Include`, and applies a `Match` that it does not understand to every host.
"""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.transports.address import Address
from orchestrator.transports.ssh import programs
from orchestrator.transports.ssh.config_file import ConfigError, Line, Lines, every_line
from orchestrator.transports.ssh.settings import DEFAULT_KNOWN_HOSTS, Settings, file_names, local_user, unless_none

_YES = ("yes", "true")
_PROXIES = ("proxycommand", "proxyjump")


class _Criterion(NamedTuple):
    name: str
    negated: bool
    argument: str


def read(address: Address, lines: Lines) -> Settings:
    reader = _Reader(address)
    reader.follow(lines)
    criteria = [each for line in every_line(lines) if line.keyword == "match" for each in _criteria(line)]
    if reader.canonicalizes or any(each.name == "final" for each in criteria):
        reader.start_final_pass()
        reader.follow(lines)
    return reader.settings()


class _Reader:
    """The settings so far. The first value of each wins, and a `Match` sees those that came before it."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._first: dict[str, Line] = {}
        self._files: dict[str, list[str]] = {"identityfile": [], "certificatefile": []}
        self._final_host: str | None = None

    @property
    def canonicalizes(self) -> bool:
        return self._value("canonicalizehostname").lower() in (*_YES, "always")

    def follow(self, lines: Lines) -> None:
        active = True
        for line in lines:
            if not line.text:
                raise ConfigError(f"{line.where}: '{line.keyword}' has no value")
            if line.keyword == "host":
                active = _matches(self._final_host or self._address.host, line.words())
            elif line.keyword == "match":
                active = all(self._holds(each, line) != each.negated for each in _criteria(line))
            elif active:
                self._take(line)

    def start_final_pass(self) -> None:
        """ssh reads the config once more, with the host's real name in place of its alias."""
        settings = self.settings()
        direct = not (settings.proxy_command or settings.proxy_jump)
        looks_up = self.canonicalizes and (direct or self._value("canonicalizehostname").lower() == "always")
        self._final_host = self._canonical(settings.host) if looks_up else settings.host

    def settings(self) -> Settings:
        alias = self._address.host
        host = re.sub("%([h%])", lambda token: alias if token[1] == "h" else "%", self._value("hostname")) or alias
        command = self._first.get("proxycommand")
        known_hosts = self._first.get("userknownhostsfile")
        return Settings(
            alias=alias,
            host=self._final_host or (host if ":" in host else host.lower()),  # An IPv6 zone keeps its case.
            port=self._address.port or self._port(),
            user=self._address.user or self._value("user") or local_user(),
            identity_files=file_names(self._files["identityfile"]),
            certificate_files=file_names(self._files["certificatefile"]),
            identities_only=self._value("identitiesonly").lower() in _YES,
            known_hosts=tuple(known_hosts.words()) if known_hosts else DEFAULT_KNOWN_HOSTS,
            strict_host_keys=self._value("stricthostkeychecking").lower() in _YES,
            host_key_alias=self._value("hostkeyalias").lower() or None,
            proxy_command=unless_none(command.text) if command else None,
            proxy_jump=unless_none(self._value("proxyjump") or None),
        )

    def _take(self, line: Line) -> None:
        if line.keyword == "include":
            for included in line.included:
                self.follow(included)
        elif line.keyword in self._files:
            self._files[line.keyword].append(" ".join(line.words()))
        elif line.keyword not in _PROXIES or self._first.keys().isdisjoint(_PROXIES):
            self._first.setdefault(line.keyword, line)

    def _value(self, keyword: str) -> str:
        return " ".join(self._first[keyword].words()) if keyword in self._first else ""

    def _port(self) -> int:
        text = self._value("port") or "22"
        try:
            port = int(text) if text.isdecimal() else socket.getservbyname(text, "tcp")
        except OSError:
            port = 0
        if not 0 < port < 65536:
            raise ConfigError(f"{self._first['port'].where}: '{text}' is not a port")
        return port

    def _holds(self, criterion: _Criterion, line: Line) -> bool:
        settings = self.settings()
        match criterion.name:
            case "all":
                return True
            case "canonical" | "final":
                return self._final_host is not None
            case "host":
                return _matches(settings.host.lower(), criterion.argument.lower().split(","))
            case "originalhost":
                return _matches(settings.alias.lower(), criterion.argument.lower().split(","))
            case "user":
                return _matches(settings.user, criterion.argument.split(","))
            case "localuser":
                return _matches(local_user(), criterion.argument.split(","))
            case "exec":
                argv = [os.environ.get("SHELL") or "/bin/sh", "-c", settings.expand(criterion.argument)]
                return programs.run(argv, f"{line.where}: the command").returncode == 0
        fix = "Install OpenSSH's client, or set 'ssh_config' to a file without that line."
        raise ConfigError(f"{line.where}: `Match {criterion.name}` cannot be judged without an ssh client", fix)

    def _canonical(self, host: str) -> str:
        most_dots = self._value("canonicalizemaxdots") or "1"
        if not most_dots.isdecimal():
            raise ConfigError(f"{self._first['canonicalizemaxdots'].where}: '{most_dots}' is not a number")
        if re.fullmatch(r"[\d.]+|.*:.*", host) or host.count(".") > int(most_dots):
            return host
        for domain in self._value("canonicaldomains").lower().split():
            try:
                socket.getaddrinfo(f"{host}.{domain}.", None)
            except (OSError, UnicodeError):
                continue
            return f"{host}.{domain}"
        if self._value("canonicalizefallbacklocal").lower() in ("no", "false"):
            raise ConfigError(f"{host} is in none of its CanonicalDomains", "Check the host's name.")
        return host


def _criteria(line: Line) -> Iterator[_Criterion]:
    words = line.words()
    if not words:
        raise ConfigError(f"{line.where}: 'match' has no value")
    while words:
        word, _, argument = words.pop(0).partition("=")
        name = word.lower().removeprefix("!")
        if name not in ("all", "canonical", "final"):
            while words and not argument:  # The equals sign may stand apart.
                argument = words.pop(0).removeprefix("=")
            if not argument:
                raise ConfigError(f"{line.where}: `Match {name}` has no value")
        yield _Criterion(name, word.startswith("!"), argument)


def _matches(name: str, patterns: list[str]) -> bool:
    """Only * and ? are wildcards, and a negated pattern outranks the others."""

    def fits(pattern: str) -> bool:
        return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name))

    hits = [pattern for pattern in patterns if fits(pattern.removeprefix("!"))]
    return bool(hits) and not any(hit.startswith("!") for hit in hits)

"""Asks the ssh client what a config says about a host. `ssh -G` prints that, and connects to nothing."""

from __future__ import annotations

import os
import re
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from orchestrator.transports.address import Address
from orchestrator.transports.ssh import programs
from orchestrator.transports.ssh.config_file import ConfigError, Lines, every_line
from orchestrator.transports.ssh.settings import DEFAULT_KNOWN_HOSTS, Settings, account, file_names, unless_none

_LACKS_THE_FLAG = re.compile(r"(unknown|illegal|invalid) option\W+G\b")


def read(address: Address, path: Path, lines: Lines, *, skip_unknown: bool) -> Settings | None:
    """Returns `None` where there is no client that can answer."""
    client = shutil.which("ssh")
    entry = account()
    if not client or not entry:  # ssh does not start for a user who is not in the password file.
        return None
    # Naming any identity file keeps ssh from listing its default ones, which need not exist.
    argv = [client, "-G", "-T", "-F", str(path.absolute()), "-o", "IdentityFile=none"]
    argv += ["-o", "IgnoreUnknown=*"] if skip_unknown else []
    argv += ["-l", address.user] if address.user else []
    argv += ["-p", str(address.port)] if address.port else []
    answer = programs.run([*argv, "--", address.host], "`ssh -G`")
    if answer.returncode and f"jumphost loop via {address.host}" in answer.stderr.splitlines():
        # A ProxyJump under `Host *` also matches the jump host itself, which is then reached directly.
        answer = programs.run([*argv, "-o", "ProxyJump=none", "--", address.host], "`ssh -G`")
    if answer.returncode and _LACKS_THE_FLAG.search(answer.stderr):
        return None
    if answer.returncode:
        said = "; ".join(answer.stderr.strip().splitlines()[-4:]) or f"status {answer.returncode}"
        raise ConfigError(f"ssh refuses it: {said}")
    return _parse(answer.stdout, address.host, lines, entry.pw_dir)


def _parse(output: str, alias: str, lines: Lines, account_home: str) -> Settings:
    values = defaultdict(list)
    for row in output.split("\n"):
        keyword, _, value = row.partition(" ")
        values[keyword].append(value)
    single = {keyword: each[-1] for keyword, each in values.items()}
    if not (single.get("hostname") and single.get("user") and single.get("port", "").isdecimal()):
        raise ConfigError("`ssh -G` did not print the host's settings", "Put OpenSSH's own ssh first on PATH.")
    settings = Settings(
        alias=alias,
        host=single["hostname"],
        port=int(single["port"]),
        user=single["user"],
        identity_files=file_names(values["identityfile"]),
        certificate_files=file_names(values["certificatefile"]),
        identities_only=single.get("identitiesonly") == "yes",
        strict_host_keys=single.get("stricthostkeychecking") in ("true", "yes"),
        host_key_alias=single.get("hostkeyalias"),
        proxy_command=unless_none(single.get("proxycommand")),
        proxy_jump=unless_none(single.get("proxyjump")),
    )
    if printed := single.get("userknownhostsfile"):
        return replace(settings, known_hosts=_known_hosts(printed, settings, lines, account_home))
    return settings


def _known_hosts(printed: str, settings: Settings, lines: Lines, account_home: str) -> tuple[str, ...]:
    """Find the words that ssh printed this setting from.

    It joins the paths with spaces, which a path may hold too, and takes `~` from the password file instead of $HOME.
    """
    written = [tuple(line.words()) for line in every_line(lines) if line.keyword == "userknownhostsfile"]
    for words in [*written, DEFAULT_KNOWN_HOSTS]:
        expanded = " ".join(settings.expand_path(word, account_home) for word in words)
        # Older clients print the words as they are, and some double the slash after the home.
        if os.path.normpath(printed) in (os.path.normpath(expanded), os.path.normpath(" ".join(words))):
            return words
    return tuple(name.replace("%", "%%") for name in re.split(r" (?=/)", printed))

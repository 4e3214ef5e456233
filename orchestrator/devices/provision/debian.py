"""Debian's packages for a platform that has no wheels. The host's apt fetches them, without root."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from orchestrator.devices.provision.clients import OnStep, run_client
from orchestrator.devices.provision.packages import CannotProvision
from orchestrator.devices.provision.platforms import Platform

RELEASE = "trixie"
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def require_mirror(platform: Platform) -> str:
    """The one from which this host gets Debian's own packages."""
    if shutil.which("apt-get") and _KEYRING.exists():
        listing = ["apt-get", "indextargets", "--no-release-info", "--format=$(RELEASE) $(COMPONENT) $(REPO_URI)"]
        for words in map(str.split, run_client(listing, "", lambda _: None).splitlines()):
            if words[1:2] == ["main"] and words[0] in ("bookworm", RELEASE, "forky", "stable", "testing", "sid"):
                return words[2]
    problem = f"{platform.name} is built from Debian's packages, and this host has no apt with a Debian source"
    fix = f"Run `orch provision --platform {platform.name}` on Debian, and copy its cache's 'environments' folder here."
    raise CannotProvision(problem, fix)


def fetch_packages(names: Sequence[str], platform: Platform, root: Path, on_step: OnStep) -> None:
    state = root.with_name("apt")
    apt = ["apt-get", "--config-file", str(_private_settings(state, platform))]
    apt += [f"--option=APT::{key}={platform.abi}" for key in ("Architecture", "Architectures")]
    step = f"fetching Debian's {platform.abi} packages"
    env = {**os.environ, "LC_ALL": "C"}
    run_client([*apt, "update", "--error-on=any"], step, on_step, env=env)
    download = [*apt, "install", "--download-only", "--yes", *names]
    run_client(download, step, on_step, progress=r"^Get:\d+ \S+ \S+ \S+ (\S+)", env=env)
    for archive in sorted(state.glob("archives/*.deb")):
        # dpkg-deb --extract would restore owners, which fails in a user namespace.
        unpack = 'mkdir -p "$2" && dpkg-deb --fsys-tarfile "$1" | tar -x --no-same-owner -C "$2"'
        run_client(["sh", "-c", unpack, "sh", archive, root], "unpacking", on_step)


def _private_settings(state: Path, platform: Platform) -> Path:
    """With an empty package database, apt downloads every dependency. The host's proxy settings still apply."""
    for folder in ("lists/partial", "archives/partial", "nothing"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    (state / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {require_mirror(platform)} {RELEASE} main\n")
    settings = {
        "Dir::Cache": state,
        "Dir::State::Lists": state / "lists",
        "Dir::State::Status": state / "status",
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "nothing",
        "APT::Install-Recommends": "false",
        "APT::Sandbox::User": "root",  # apt's own user cannot enter this folder.
        "Acquire::Retries": 0,
        "Acquire::http::Timeout": 8,
        "Debug::NoLocking": "true",
    }
    lines = [f'{key} "{value}";' for key, value in settings.items()]
    lines += [f"#clear APT::Update::{hook};" for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")]
    (state / "apt.conf").write_text("\n".join([*lines, ""]))
    return state / "apt.conf"

"""A runtime's wheels for another platform, through uv."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from orchestrator.devices.provision.clients import OnStep, run_client
from orchestrator.devices.provision.conda import GLIBC
from orchestrator.devices.provision.platforms import Platform
from orchestrator.host.pip import uv_sources


def fetch_wheels(wheels: Sequence[str], platform: Platform, target: Path, on_step: OnStep) -> None:
    """uv checks only the hashes that it is given, so they are first asked of the index."""
    wanted = target.with_name("wanted.txt")
    wanted.write_text("\n".join(wheels))
    hashed = target.with_name("hashed.txt")
    tag = f"{platform.name.removeprefix('linux-')}-manylinux_{GLIBC.replace('.', '_')}"
    uv = [sys.executable, "-m", "uv", "--color=never", "pip"]
    common = ["--python", sys.executable, "--python-platform", tag, "--python-version", platform.minor]
    common += ["--no-deps", "--only-binary=:all:", *uv_sources()]
    step = "fetching the runtime"
    run_client([*uv, "compile", "-q", *common, "--generate-hashes", "-o", hashed, wanted], step, on_step)
    # The files are changed afterwards, so they must not be links into uv's cache.
    install = [*uv, "install", *common, "--require-hashes", "--link-mode=copy", "--target", str(target)]
    run_client([*install, "-r", hashed], step, on_step, progress=r"^ ?Downloading (.*)")

"""Python and the C libraries, from conda-forge."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from orchestrator.devices.provision.clients import OnStep, run_client
from orchestrator.devices.provision.platforms import Platform

CHANNEL = "conda-forge"
# Later builds of glibc need newer x86 processors. Wheels for manylinux_2_28 need no more than this one.
GLIBC = "2.28"
GCC = "15.2.0"


def fetch_base(platform: Platform, prefix: Path, on_step: OnStep) -> None:
    pins = [f"python =={platform.python}", f"sysroot_{platform.conda} =={GLIBC}"]
    pins += [f"libstdcxx =={GCC}", f"libgcc =={GCC}"]
    _install(pins, platform.conda, prefix, f"fetching Python {platform.python}", on_step)


def fetch_host_python(minor: str, prefix: Path, on_step: OnStep) -> Path:
    """Only a Python of the same minor version can write another's bytecode."""
    _install([f"python {minor}.*"], None, prefix, f"fetching Python {minor} for this machine", on_step)
    return prefix / "bin/python3"


def _install(specs: list[str], subdir: str | None, prefix: Path, step: str, on_step: OnStep) -> None:
    # Python's other requirements serve only the modules that are left out.
    wanted = [*(spec.split()[0] for spec in specs), "libffi", "libzlib"]
    request = {"channel": _channel(), "specs": specs, "subdir": subdir, "wanted": wanted, "glibc": GLIBC}
    request |= {"prefix": str(prefix), "cache": str(prefix.with_name("conda-cache"))}
    command = [sys.executable, "-m", "orchestrator.devices.provision.conda_client", json.dumps(request)]
    run_client(command, step, on_step, progress=r"^progress (.*)")


def _channel() -> str:
    """rattler reads pixi's settings, but not conda's, which is where most people name their mirror."""
    try:
        settings = YAML(typ="safe").load(Path(os.environ.get("CONDARC", "~/.condarc")).expanduser())
        mirror = settings.get("custom_channels", {}).get(CHANNEL) or settings.get("channel_alias")
    except (OSError, YAMLError, AttributeError):
        mirror = None
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS") or mirror
    return f"{str(mirror).rstrip('/')}/{CHANNEL}" if mirror else CHANNEL

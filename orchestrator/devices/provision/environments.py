"""Building a runtime's environment once, and keeping it in the host's cache as one archive."""

from __future__ import annotations

import os
import shutil
import sys
import tarfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from orchestrator import registry
from orchestrator.devices.abi import abi_named
from orchestrator.devices.bundle.trees import write_archive
from orchestrator.devices.provision import conda, debian
from orchestrator.devices.provision.clients import FetchFailed, OnStep
from orchestrator.devices.provision.layout import Fetched, lay_out
from orchestrator.devices.provision.packages import CannotProvision, DevicePackages
from orchestrator.devices.provision.platforms import OTHER_WAYS, PLATFORMS, Platform
from orchestrator.devices.provision.wheels import fetch_wheels
from orchestrator.host.cache import cache_root, cached, key_of
from orchestrator.spec.inventory import DeviceSpec

KIND = "environments"
_ARCHIVE = "environment.tar"
# Raise this when a change here must reach the caches that users have filled. They then need the network again.
_EDITION = 1
_HOST_PYTHON_MB = 25


class Environments:
    """One for each run. What failed for one job fails at once for the others."""

    def __init__(self) -> None:
        self._failures: dict[str, CannotProvision] = {}

    def archive(self, runtime: str, platform_name: str, notify: Callable[[str], None], on_step: OnStep) -> Path:
        platform = PLATFORMS[platform_name]
        key = _key(runtime, platform)

        def build(folder: Path) -> None:
            if key in self._failures:
                raise self._failures[key]
            try:
                _build(runtime, platform, folder, notify, on_step)
            except CannotProvision as error:
                self._failures[key] = error
                raise

        archive = cached(KIND, key, build, lambda: on_step(f"waiting for {runtime} to be fetched")) / _ARCHIVE
        if not _is_whole(archive):
            raise CannotProvision(f"{archive} is missing or cut short", "Delete its folder, or copy it again.")
        return archive


def _is_whole(archive: Path) -> bool:
    """Users copy this cache between hosts. A tar archive is a whole number of records, and ends in two empty blocks."""
    size = archive.stat().st_size if archive.is_file() else 0
    if not size or size % tarfile.RECORDSIZE:
        return False
    with archive.open("rb") as file:
        file.seek(size - 2 * tarfile.BLOCKSIZE)
        return not any(file.read())


def packages_for(runtime: str, platform: Platform) -> DevicePackages:
    packages = registry.device_packages()[runtime]
    if platform.name not in packages.platforms:
        raise CannotProvision(f"{runtime} has no packages for {platform.name}", OTHER_WAYS)
    return packages


def _is_cached(runtime: str, platform: Platform) -> bool:
    return (cache_root() / KIND / _key(runtime, platform)).is_dir()


def availability(runtime: str, platform: Platform) -> str:
    """Raises `CannotProvision` if this host could not build it."""
    if _is_cached(runtime, platform):
        return "in this host's cache"
    if not platform.conda:
        debian.require_mirror(platform)
    return f"about {_download_mb(runtime, platform)} MB to fetch"


def _download_mb(runtime: str, platform: Platform) -> int:
    wheels = packages_for(runtime, platform).wheels_mb if platform.conda else 0
    can_compile = _runs_on_this_machine(platform) or _own_python_compiles_for(platform)
    return platform.base_mb + wheels + (0 if can_compile else _HOST_PYTHON_MB)


def _key(runtime: str, platform: Platform) -> str:
    packages = packages_for(runtime, platform)
    pins = [*packages.wheels, conda.GLIBC, conda.GCC] if platform.conda else [*packages.debian, debian.RELEASE]
    return f"{runtime}-{platform.name}-{key_of(_EDITION, platform.python, pins, packages.unused)[:8]}"


def _build(runtime: str, platform: Platform, folder: Path, notify: Callable[[str], None], on_step: OnStep) -> None:
    packages = packages_for(runtime, platform)
    what = ", ".join([f"Python {platform.python}", "glibc", *(packages.wheels if platform.conda else packages.debian)])
    notify(f"{runtime} for {platform.name} is {availability(runtime, platform)}, once: {what}")
    work = folder / "work"
    try:
        work.mkdir()
        fetched = (_from_conda_and_wheels if platform.conda else _from_debian)(packages, platform, work, on_step)
        compiler = _compiler(platform, fetched, work, on_step)
        lay_out(fetched, platform, packages.unused, compiler, work / "root", on_step)
        write_archive(work / "root", folder / _ARCHIVE)
        shutil.rmtree(work)
    except FetchFailed as error:
        command = f"orch provision --platform {platform.name} --runtime {runtime}"
        fix = f"Check the network and the mirror settings, and run `{command}` while online."
        raise CannotProvision(f"its packages cannot be fetched ({error})", fix) from error
    except OSError as error:
        fix = f"It takes 1 GB in {cache_root()}, and a host with glibc or macOS, or orch under Python {platform.minor}."
        raise CannotProvision(f"it cannot be built on this host ({error})", fix) from error


def _compiler(platform: Platform, fetched: Fetched, work: Path, on_step: OnStep) -> Path:
    if _own_python_compiles_for(platform):
        return Path(sys.executable)
    if _runs_on_this_machine(platform):
        return fetched.python
    return conda.fetch_host_python(platform.minor, work / "host", on_step)


def _runs_on_this_machine(platform: Platform) -> bool:
    is_same = sys.platform == "linux" and abi_named(os.uname().machine, "linux") == platform.abi
    return is_same and platform.conda is not None


def _own_python_compiles_for(platform: Platform) -> bool:
    return sys.implementation.cache_tag == f"cpython-{platform.minor.replace('.', '')}"


def _from_conda_and_wheels(packages: DevicePackages, platform: Platform, work: Path, on_step: OnStep) -> Fetched:
    base = work / "base"
    conda.fetch_base(platform, base, on_step)
    fetch_wheels(packages.wheels, platform, work / "wheels", on_step)
    python = f"python{platform.minor}"
    # It is copied because rattler links its files from a cache, and because this Python may yet compile the rest.
    shutil.copytree(base / "lib" / python, work / "standard", ignore=shutil.ignore_patterns("__pycache__", "test"))
    return Fetched(
        base / "bin" / python, work / "standard", work / "wheels", [*base.glob("*/sysroot/lib64"), base / "lib"]
    )


def _from_debian(packages: DevicePackages, platform: Platform, work: Path, on_step: OnStep) -> Fetched:
    debian.fetch_packages(packages.debian, platform, work / "debian", on_step)
    usr = work / "debian/usr"
    python = f"python{platform.minor}"
    folders = [*usr.glob("lib/*-linux-*"), *usr.glob("lib/*-linux-*/blas"), *usr.glob("lib/*-linux-*/lapack")]
    return Fetched(usr / "bin" / python, usr / "lib" / python, usr / "lib/python3/dist-packages", folders)


def forecast(runtime: str, spec: DeviceSpec) -> str | None:
    """What a job might fetch and push, as far as that can be told without touching its device."""
    has_own = spec.portable_python or (spec.url.scheme == "local" and not spec.python)
    packages = registry.device_packages().get(runtime)
    if packages is None or spec.provision == "never" or (spec.provision == "auto" and has_own):
        return None
    states = []
    for name in packages.platforms:
        with suppress(CannotProvision):
            states.append(f"{name}, {availability(runtime, PLATFORMS[name])}")
    return f"{runtime} is provisioned for the jobs that need it: {'; '.join(states)}"

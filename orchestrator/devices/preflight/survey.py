"""The one question that preflight asks a device, and its answer."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from shlex import quote

from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.facts import from_octal
from orchestrator.devices.preflight.binaries import Binary
from orchestrator.devices.shell import script
from orchestrator.devices.tools import Tools
from orchestrator.results.types import Facts

# The job's folder does not exist yet, so its setup runs here instead. Every device has it, and it holds no library.
STAND_IN = "/dev"
# The symbol versions of the C and C++ libraries, which can be read on a device with grep alone.
SYSTEM_VERSION = "(GLIBC|GLIBCXX|CXXABI|GCC)_[A-Z0-9_.]+"


def survey_script(
    bundle: Bundle, binaries: list[Binary], accelerator: Accelerator | None, facts: Facts, tools: Tools
) -> bytes:
    def lines(words: Iterable[str]) -> str:
        return "\n".join(sorted(set(words)))

    ddk = [name for choice in (accelerator.ddk if accelerator else ()) for name in choice.split(" or ")]
    settings = {
        "workdir": facts.workdir,
        "stand_in": STAND_IN,
        "environment": replace(bundle, command="").launch_script(facts.os),
        "interpreters": lines(one.interpreter for one in binaries if one.interpreter),
        "libraries": lines([*bundle.loads, *ddk, *(name for one in binaries for name in one.needed)]),
        "run_path": lines(folder for one in binaries for folder in one.run_path if folder.startswith("/")),
        "versioned": lines(
            library
            for one in binaries
            for library, versions in one.needed_versions.items()
            if any(re.fullmatch(SYSTEM_VERSION, version) for version in versions)
        ),
        "version_pattern": SYSTEM_VERSION,
        "nodes": lines(accelerator.driver_nodes if accelerator else ()),
        "driver_command": (accelerator and accelerator.driver_version_command) or "",
    }
    text = "".join(f"{name}={quote(value)}\n" for name, value in settings.items())
    return text.encode(errors="surrogateescape") + tools.settings() + script("tools.sh") + script("preflight.sh")


@dataclass(frozen=True)
class Installed:
    """A library on the device."""

    path: str
    head: bytes  # This and `versions` are empty if the device could not show them.
    versions: frozenset[str]


@dataclass(frozen=True)
class Survey:
    complete: bool
    machine: str  # This is the kernel's architecture, which may not be the userland's.
    emulators: str  # These are the names of the kernel's handlers for foreign programs.
    interpreters: dict[str, bytes]  # Each one that exists has its first bytes here.
    loaders: list[str]  # These are the loaders that the device has.
    library_path: list[str]  # This is the job's LD_LIBRARY_PATH, which is empty if its setup failed.
    libraries: dict[str, list[Installed]]
    noexec_mount: str | None  # This is the workdir's mount point, if it forbids programs.
    nodes: dict[str, str]  # Each glob is "usable", "denied" or "absent".
    driver_version: str | None

    @classmethod
    def parse(cls, text: str) -> Survey:
        said: dict[str, list[str]] = defaultdict(list)
        for key, value in re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE):
            said[key].append(value)
        libraries: dict[str, list[Installed]] = {}
        for name, head, versions, path in (line.split("|", 3) for line in said["library"] if line.count("|") >= 3):
            libraries.setdefault(name, []).append(Installed(path, from_octal(head), frozenset(versions.split())))
        driver = re.search(r"\d+\.\d+\S*", "".join(said["driver"]).rpartition(" ")[2])
        return cls(
            complete=bool(said["end"]),
            machine="".join(said["machine"]),
            emulators="".join(said["emulators"]),
            interpreters={
                path: from_octal(head) for head, _, path in (one.partition("|") for one in said["interpreter"])
            },
            loaders=said["loader"],
            library_path=[folder for path in said["library_path"] if path for folder in path.split(":")],
            libraries=libraries,
            noexec_mount=noexec_mount("".join(said["workdir"]), said["mount"]),
            nodes={pattern: state for state, _, pattern in (line.partition(" ") for line in said["node"])},
            driver_version=driver[0] if driver else None,
        )


def noexec_mount(workdir: str, mounts: list[str]) -> str | None:
    """`mounts` are the lines of /proc/mounts, in which a later one covers an earlier one at the same place."""
    rows = [row for row in map(str.split, mounts) if len(row) >= 4]
    options = {re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[1]): row[3] for row in rows}
    point = max(filter(PurePosixPath(workdir).is_relative_to, options), key=len, default=None)
    return point if point and "noexec" in options[point].split(",") else None

"""Picking one device's files out of Paddle Lite's build trees and its generic demo."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.devices.abi import abi_named, abi_of, platforms_of
from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.bundle.files import File, Tree, gather, is_library
from orchestrator.devices.bundle.kits import Platform
from orchestrator.errors import InputError, JobError

BINARY = "benchmark_bin"

# Where things are in a build folder, or in the inference_lite_lib folder that a build publishes.
_PUBLISHED = ("inference_lite_lib*/", "")
_BINARY = [
    f"{folder}/{BINARY}" for folder in ("lite/api/tools/benchmark", "lite/api", "inference_lite_lib*/bin", "bin")
]
_LIBRARY_FOLDERS = (
    *(f"{top}{folder}" for top in _PUBLISHED for folder in ("cxx/lib", "third_party/mklml/lib")),
    *(f"lite/backends/nnadapter/nnadapter{folder}" for folder in ("/src", "/src/driver/*", "", "/driver/*")),
    "third_party/install/mklml/lib",
)
_SUPPORT = ("libc++_shared.so", "libmklml_intel.so", "libiomp5.so", "libmklml.dylib", "libiomp5.dylib")
_DEMO = "libs/PaddleLite"

# The words in a build folder's name, and what `Facts` calls them.
_SYSTEMS = {"android": "android", "linux": "linux", "armlinux": "linux", "macos": "macos", "armmacos": "macos"}
_SYSTEMS |= {"ios": "ios", "ios64": "ios", "qnx": "qnx"}


@dataclass(frozen=True)
class _Build:
    folder: Path
    words: list[str]  # These come from its name, and from the name of what it published.
    binary: Path | None

    @classmethod
    def at(cls, folder: Path) -> _Build:
        names = [folder.name, *(published.name for published in folder.glob("inference_lite_lib*"))]
        return cls(folder, re.split(r"[.-]", ".".join(names)), next(iter(_files(folder, *_BINARY)), None))

    @property
    def platform(self) -> str:
        system = next((_SYSTEMS[word] for word in self.words if word in _SYSTEMS), None)
        if system is None:  # Only builds for an x86 host leave the system out of their names.
            system = "macos" if self.binary and _head(self.binary).startswith(b"\xcf\xfa\xed\xfe") else "linux"
        # Outside Android, Paddle Lite's "x86" means 64 bits.
        abis = (abi_named(word, system) for word in self.words if word != "x86" or system == "android")
        return f"{system}/{next(filter(None, abis), 'x86_64')}"

    def libraries(self, *names: str) -> list[Path]:
        found = (_files(self.folder, *(f"{folder}/{name}" for folder in _LIBRARY_FOLDERS)) for name in names)
        return [copies[0] for copies in found if copies]


@dataclass(frozen=True)
class _Trees:
    builds: list[_Build]
    demos: list[Path]


def recognises(root: Path) -> bool:
    found = bool(_build_folders(root)) or (root / _DEMO).is_dir()
    if not found and (root / "lite/CMakeLists.txt").exists():
        fix = "Build it with --with_benchmark=ON, or name the build folder."
        raise InputError(f"{root} is a Paddle Lite source tree with no build.lite.* folder", fix)
    return found


def _build_folders(root: Path) -> list[Path]:
    return [root] if _is_build(root) else [*filter(_is_build, sorted(root.glob("build*")))]


def _is_build(folder: Path) -> bool:
    named = folder.name.startswith(("build.lite.", "build.macos.", "inference_lite_lib"))
    holds_its_own = (folder / BINARY).exists()  # A folder with the program at its top was laid out by hand.
    return folder.is_dir() and not holds_its_own and (named or any(folder.glob("inference_lite_lib*")))


def pick(roots: Sequence[Path], own: Tree, device: Platform, accelerator: Accelerator | None) -> Tree:
    system, abi, soc = device
    builds = [_Build.at(folder) for root in roots for folder in _build_folders(root)]
    trees = _Trees(builds, [root for root in roots if (root / _DEMO).is_dir()])
    platforms = platforms_of(system, abi)
    if isinstance(given := own.get(BINARY), File) and (its_abi := abi_of(_head(given.source), system)):
        platforms = [f"{system}/{its_abi}"]  # The libraries must suit the user's own program.
    essentials = [BINARY, *(accelerator.loads if accelerator else ())]
    choices = [_pick_for(trees, platform, soc, accelerator) for platform in platforms]
    picked = max(choices, key=lambda tree: ([name in tree for name in essentials], bool(tree)))
    if BINARY not in picked | own and (trees.builds or not picked):
        built = sorted({build.platform for build in trees.builds if build.binary})
        problem = f"the kit has no {BINARY} for {system}/{abi}" + (f", only for {', '.join(built)}" if built else "")
        fix = f"Build Paddle Lite for {system}/{abi} with --with_benchmark=ON, and add that folder to the kit's 'root'."
        raise JobError("wrong-abi", problem, fix)
    return picked


def _pick_for(trees: _Trees, platform: str, soc: str | None, accelerator: Accelerator | None) -> Tree:
    """The files of one OS and ABI. Of two with the same name, the later one wins."""
    loads = accelerator.loads if accelerator else ()

    def merit(build: _Build) -> tuple[bool, int, bool]:
        # A build with OpenCL also runs on the CPU, so it serves more jobs than one without.
        return build.binary is not None, len(build.libraries(*loads)), "opencl" in build.words

    builds = sorted((build for build in trees.builds if build.platform == platform), key=merit, reverse=True)
    paths: list[Path] = []
    for demo in trees.demos:
        folder = demo / _DEMO / platform.replace("linux/x86_64", "linux/amd64") / "lib"
        paths += _files(folder, *_SUPPORT, *(f"cpu/{name}" for name in _SUPPORT))
        if accelerator:
            paths += _ddk(folder / accelerator.name, accelerator, soc)
    if builds and builds[0].binary:
        paths += [builds[0].binary, *builds[0].libraries(*_SUPPORT)]
    # NNAdapter's runtime and HAL must come from one build, so a build gives both or neither.
    paths += next((pair for build in builds if len(pair := build.libraries(*loads)) == len(loads)), [])
    return {name: entry for path in paths for name, entry in gather([path]).items()}


def _ddk(folder: Path, accelerator: Accelerator, soc: str | None) -> list[Path]:
    """The demo's links lead to one chip's Vivante SDK. The SDK for this device's chip takes their place."""
    patterns = ["*"]
    if (chip := accelerator.chip_of(soc)) and (version := accelerator.driver_versions.get(chip)):
        # rv1126 is filed under 1126.
        sdk = f"viv_sdk_{version.replace('.', '_')}"
        number = chip.lstrip("rkv")
        patterns += [f"{sdk}/{place}/*" for place in ("lib", f"lib/{chip}", f"lib/{number}", number)]
    return [path for path in _files(folder, *patterns) if is_library(path.name) and "libpaddle_" not in path.name]


def _files(folder: Path, *patterns: str) -> list[Path]:
    matches = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return [path for path in matches if os.access(path, os.R_OK) and path.is_file()]


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(20)

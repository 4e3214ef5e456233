"""The shared libraries that an environment's programs need, without the parts that no loader reads."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator.devices.bundle.files import is_library
from orchestrator.devices.provision.packages import CannotProvision

# A vendor's library that is loaded from the device must get these too, not the device's own of another glibc.
_ALWAYS = ("libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libstdc++.so.6")


def add_libraries(root: Path, program: Path, loader: str, folders: Sequence[Path]) -> None:
    """Copies into `root/lib` what `program` and the libraries under `root` need from `folders`, and strips them all."""
    binaries = [program, *(path for path in root.rglob("*") if is_library(path.name))]
    present = {path.name for path in binaries}
    wanted = [loader, *_ALWAYS, *(name for path in binaries for name in _needed(path))]
    while wanted:
        if (name := wanted.pop()) not in present:
            present.add(name)
            binaries.append(_copy(name, folders, root / "lib"))
            wanted += _needed(binaries[-1])
    for path in binaries:
        _strip(path)


def _copy(name: str, folders: Iterable[Path], destination: Path) -> Path:
    for folder in folders:
        if (folder / name).exists():
            shutil.copy(folder / name, destination / name)
            (destination / name).chmod(0o755)
            return destination / name
    raise CannotProvision(f"the packages that were fetched lack {name}", "Upgrade orch.")


def _needed(path: Path) -> list[str]:
    # Every run imports this module, and few need pyelftools, which is slow to import.
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        segments = [one for one in ELFFile(file).iter_segments() if isinstance(one, DynamicSegment)]
        return [vars(tag)["needed"] for segment in segments for tag in segment.iter_tags("DT_NEEDED")]


def _strip(path: Path) -> None:
    """Cuts off all that follows the last segment. The host may have no `strip`, or none for this processor."""
    from elftools.elf.elffile import ELFFile

    with path.open("r+b") as file:
        elf = ELFFile(file)
        end = max(segment["p_offset"] + segment["p_filesz"] for segment in elf.iter_segments())
        header = elf.header
        header.e_shoff = header.e_shnum = header.e_shstrndx = 0
        file.truncate(end)
        file.seek(0)
        file.write(elf.structs.Elf_Ehdr.build(header))

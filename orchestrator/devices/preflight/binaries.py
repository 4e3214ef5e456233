"""What the programs and libraries of a job's folder say about themselves."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Literal

from orchestrator.devices.abi import abi_of
from orchestrator.devices.bundle.files import File, Symlink, Tree, is_library
from orchestrator.host.hashes import sha256_of

_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_WEAK_VERSION = 2
_MAX_LINKS = 40
# How the name of each C library's loader starts, and how its own name does.
_LIBC_SIGNS = {
    "bionic": ("linker",),
    "glibc": ("ld-linux", "libc.so.6"),
    "musl": ("ld-musl", "libc.musl"),
    "uClibc": ("ld-uClibc", "ld64-uClibc", "libc.so.0"),
}


@dataclass(frozen=True)
class Binary:
    head: bytes  # These are the file's first bytes.
    format: Literal["elf", "mach-o", "other"]
    name: str = ""  # This is its path in the job's folder.
    source: Path = Path()
    executable: bool = False
    interpreter: str | None = None  # This is an ELF file's loader, or the program on a script's #! line.
    soname: str | None = None
    needed: list[str] = field(default_factory=list)
    run_path: list[str] = field(default_factory=list)
    # It needs these versions of symbols from each library.
    needed_versions: dict[str, list[str]] = field(default_factory=dict)
    versions: frozenset[str] = frozenset()  # It defines these versions of symbols.

    def abi(self, os: str) -> str:
        return abi_name(self.head, os)

    @property
    def libc(self) -> str | None:
        if "LIBC" in self.needed_versions.get("libc.so", []):  # The name alone could also be musl's.
            return "bionic"
        names = [posixpath.basename(self.interpreter or ""), *self.needed]
        return next((libc for name in names for libc, signs in _LIBC_SIGNS.items() if name.startswith(signs)), None)


def architecture(head: bytes) -> bytes:
    """An ELF file's class, byte order and machine, in which all files of a process must agree."""
    return head[4:6] + head[18:20]


def abi_name(head: bytes, os: str) -> str:
    bits = 64 if head[4:5] == b"\2" else 32
    return f"{abi_of(head, os) or 'another CPU'} ({bits}-bit)"


class FolderView:
    """A job's folder as the device will see it."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def read(self, name: str) -> Binary | None:
        name = posixpath.normpath(name)
        entry = self._tree.get(self._follow_links(name))
        if not isinstance(entry, File) or entry.unpack:
            return None
        return replace(_read(entry.source), name=name, source=entry.source, executable=entry.executable)

    def anywhere(self, library: str) -> list[Binary]:
        """The files of that name, in whichever subfolder."""
        names = [name for name in self._tree if posixpath.basename(name) == posixpath.basename(library)]
        return [binary for name in names if (binary := self.read(name))]

    def reachable(self, programs: list[Binary], libraries: list[str]) -> list[Binary]:
        """Every file that these could bring into a process, whatever the search path turns out to be."""
        found = list(programs)
        queue = [*libraries, *(name for one in programs for name in one.needed)]
        seen = set()
        for library in queue:
            if library not in seen:
                seen.add(library)
                found += (copies := self.anywhere(library))
                queue += [name for copy in copies for name in copy.needed]
        return found

    def _follow_links(self, name: str) -> str:
        for _ in range(_MAX_LINKS):
            parts = name.split("/")
            for count in range(1, len(parts) + 1):
                if isinstance(entry := self._tree.get("/".join(parts[:count])), Symlink):
                    name = posixpath.normpath(posixpath.join(*parts[: count - 1], entry.target, *parts[count:]))
                    break
            else:
                break
        return name


_by_hash: dict[str, Binary] = {}


def _read(path: Path) -> Binary:
    digest = sha256_of(path)
    if digest not in _by_hash:
        with path.open("rb") as file:
            head = file.read(256)
            if head.startswith(b"\x7fELF") and len(head) >= 20:
                binary = Binary(head, "elf", **_linking(file))
            elif head.startswith(_MACH_O):
                binary = Binary(head, "mach-o")
            else:
                words = head[2:].partition(b"\n")[0].split() if head.startswith(b"#!") else []
                binary = Binary(head, "other", interpreter=words[0].decode(errors="replace") if words else None)
        _by_hash[digest] = binary
    return _by_hash[digest]


def _linking(file: IO[bytes]) -> dict[str, Any]:
    """The fields of `Binary` that the loader reads. A damaged file gives those that came before the damage."""
    from elftools.elf.elffile import ELFFile

    fields: dict[str, Any] = {}
    try:
        elf: Any = ELFFile(file)
        for segment in elf.iter_segments("PT_INTERP"):
            fields["interpreter"] = segment.get_interp_name()
        for segment in elf.iter_segments("PT_DYNAMIC"):
            fields["needed"] = [tag.needed for tag in segment.iter_tags("DT_NEEDED")]
            fields["soname"] = next((tag.soname for tag in segment.iter_tags("DT_SONAME")), None)
            paths = [tag.runpath for tag in segment.iter_tags("DT_RUNPATH")]
            paths = paths or [tag.rpath for tag in segment.iter_tags("DT_RPATH")]
            fields["run_path"] = [folder for path in paths for folder in path.split(":")]
        for section in elf.iter_sections("SHT_GNU_verneed"):
            fields["needed_versions"] = {
                library.name: [one.name for one in versions if not one["vna_flags"] & _WEAK_VERSION]
                for library, versions in section.iter_versions()
            }
        for section in elf.iter_sections("SHT_GNU_verdef"):
            fields["versions"] = frozenset(next(names).name for _, names in section.iter_versions())
    except Exception:  # noqa: BLE001  pyelftools raises all sorts, and vendors obfuscate files that load well
        pass
    return fields


def copy_libraries_that_look_around(tree: Tree) -> None:
    """Android's loader follows links before it expands $ORIGIN, so a linked library would search the device's cache.

    One at the top of the job's folder that looks only beside itself is served by LD_LIBRARY_PATH, and stays a link.
    """
    for name, entry in tree.items():
        if isinstance(entry, File) and is_library(name) and not entry.copy and not entry.unpack:
            relative = {folder.rstrip("/") for folder in _read(entry.source).run_path if "ORIGIN" in folder}
            if relative and ("/" in name or not relative <= {"$ORIGIN", "${ORIGIN}"}):
                tree[name] = replace(entry, copy=True)

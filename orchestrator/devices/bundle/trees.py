"""A whole folder as one file on the host: a tar archive that a device's cache holds unpacked."""

from __future__ import annotations

import hashlib
import tarfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from orchestrator.devices.bundle.files import Blob, File, Symlink, Tree, fingerprint, walk
from orchestrator.errors import InputError, JobError
from orchestrator.host.cache import cached, key_of
from orchestrator.host.hashes import CHUNK

_BLOCK = 4096  # Most file systems give each file and folder a whole number of these.
_ARCHIVE = "tree.tar"


@dataclass(frozen=True)
class Member:
    name: str
    kind: bytes  # This is tarfile's REGTYPE, DIRTYPE or SYMTYPE.
    executable: bool
    target: str
    offset: int  # A file's content starts here in the archive.
    size: int

    @property
    def is_file(self) -> bool:
        return self.kind == tarfile.REGTYPE


def write_archive(folder: Path, archive: Path) -> None:
    """The same names, contents, exec bits and links always give the same bytes."""
    _write(_entries_of(folder), archive)


def archive_of(folder: Path) -> Path:
    """The folder's archive in the host's cache, which is written again only when the folder changes."""
    entries = _entries_of(folder)
    key = _key_of(entries)

    def write(draft: Path) -> None:
        _write(entries, draft / _ARCHIVE)
        if _key_of(_entries_of(folder)) != key:
            raise JobError("file-changed", f"{folder} changed while it was being packed", "Run the job again.")

    return cached("trees", key, write) / _ARCHIVE


@lru_cache(maxsize=16)
def members_of(tree: Blob) -> tuple[Member, ...]:
    """In the archive's order, in which a folder comes before what it holds. This is too slow for a warm job."""
    members: dict[str, Member] = {}
    folders = {""}
    try:
        with tarfile.open(tree.source, "r:", encoding="utf-8") as archive:
            for info in archive:
                parent, _, last = info.name.rpartition("/")
                # Nothing may land outside the tree, whether by its name or through a link.
                is_inside = parent in folders and last not in ("", ".", "..") and not info.name.startswith("/")
                is_plain = info.type in (tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE)
                if not is_inside or not is_plain or info.name in members:
                    raise tarfile.TarError(f"'{info.name}' is out of place")
                if info.isdir():
                    folders.add(info.name)
                executable = info.isreg() and bool(info.mode & 0o100)
                size = info.size if info.isreg() else 0
                members[info.name] = Member(info.name, info.type, executable, info.linkname, info.offset_data, size)
    except tarfile.TarError as error:
        problem = f"{tree.source} is not a tree that orch packed: {error}"
        raise JobError("host-error", problem, "Run `orch clean`, and then the job again.") from error
    return tuple(members.values())


def unpacked_size(tree: Blob) -> int:
    """The room that it takes on a device, which for many small files is far more than their bytes."""
    blocks = sum(-(-one.size // _BLOCK) + (one.kind == tarfile.DIRTYPE) for one in members_of(tree))
    return _BLOCK * (blocks + 1)


@lru_cache(maxsize=16)
def digest_of_files(tree: Blob, algorithm: str) -> str:
    """The hash of its files' hashes, one on each line, as `cache.sh` works it out."""
    whole = hashlib.new(algorithm, usedforsecurity=False)
    with tree.source.open("rb") as archive:
        for member in members_of(tree):
            if member.is_file:
                digest = hashlib.new(algorithm, usedforsecurity=False)
                archive.seek(member.offset)
                for start in range(0, member.size, CHUNK):
                    digest.update(archive.read(min(CHUNK, member.size - start)))
                whole.update(f"{digest.hexdigest()}\n".encode())
    return whole.hexdigest()


def _entries_of(folder: Path) -> Tree:
    try:
        return {name.removeprefix("./"): entry for name, entry in walk(folder, ".") if name != "."}
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}", "Fix or remove it.") from error


def _key_of(entries: Tree) -> str:
    programs = [name for name, entry in entries.items() if isinstance(entry, File) and entry.executable]
    return key_of(fingerprint(entries), programs)


def _write(entries: Tree, path: Path) -> None:
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive:
        for name, entry in entries.items():
            info = tarfile.TarInfo(name)
            info.mode = 0o755
            if isinstance(entry, File):
                info.mode = 0o755 if entry.executable else 0o644
                info.size = entry.source.stat().st_size
                with entry.source.open("rb") as content:
                    archive.addfile(info, content)
            elif isinstance(entry, Symlink):
                info.type = tarfile.SYMTYPE
                info.linkname = entry.target
                archive.addfile(info)
            else:
                info.type = tarfile.DIRTYPE
                archive.addfile(info)

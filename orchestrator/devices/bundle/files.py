"""From paths on the host to the tree of files that a job's folder should hold."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from orchestrator.errors import InputError
from orchestrator.host.cache import key_of
from orchestrator.host.hashes import digest_of, sha256_of, version_of

PRIVATE = ".orch"  # This part of a job's folder is orch's own.


@dataclass(frozen=True)
class File:
    """A host file, which reaches the job's folder as a link into the device's cache.

    With `copy` it is copied out of the cache instead. Programs need that to find the files beside them:
    Python's imports, `$ORIGIN` and `readlink -f $0` all follow links.

    With `unpack` it is an archive from `trees.write_archive`, and the link leads to a folder with its contents.
    """

    source: Path
    executable: bool = False
    copy: bool = False
    unpack: bool = False


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Inline:
    """A small generated file that is sent with each job and never cached."""

    content: bytes
    mode: int = field(default=0o644, repr=False)  # The `repr` is part of keys that are already in users' caches.


@dataclass(frozen=True)
class Folder:
    pass


Entry = File | Symlink | Inline | Folder
Tree = dict[str, Entry]  # The keys are paths in the job's folder.


def unpacked_in(tree: Tree) -> dict[str, File]:
    """The archives that reach the job's folder as folders."""
    return {name: entry for name, entry in tree.items() if isinstance(entry, File) and entry.unpack}


def is_library(name: str) -> bool:
    return bool(re.search(r"\.(so(\.[\w.-]+)?|dylib)$", name))


def gather(paths: Iterable[Path]) -> Tree:
    """Each file lands under its own name; a folder keeps its name and its layout."""
    tree: Tree = {}
    try:
        for path in paths:
            name = os.path.basename(os.path.abspath(path))
            if name == PRIVATE:
                raise InputError(f"the name {PRIVATE} is reserved in a job's folder", "Rename or move that folder.")
            merge(tree, dict(walk(path, name) if path.is_dir() else _link_chain(path)))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}", "Fix or remove it.") from error
    return tree


def fingerprint(tree: Tree) -> str:
    """A key that changes when any name or content does."""
    return key_of({name: sha256_of(entry.source) if isinstance(entry, File) else entry for name, entry in tree.items()})


def merge(tree: Tree, more: Tree) -> None:
    for name, entry in more.items():
        if not _same(tree.setdefault(name, entry), entry):
            sources = " and ".join(str(one.source) for one in (tree[name], entry) if isinstance(one, File))
            problem = f"two different files would both be '{name}' in the job's folder"
            raise InputError(f"{problem}: {sources}" if sources else problem, "List only one of them, or rename one.")


def walk(folder: Path, name: str, ancestors: tuple[Path, ...] = ()) -> Iterator[tuple[str, Entry]]:
    """A link that stays inside the folder is kept; one that leaves it is replaced by what it points to."""
    real = folder.resolve()
    if real in ancestors:
        raise InputError(f"{folder} is a link to a folder that contains it", "Remove the link.")
    yield name, Folder()
    for path in sorted(folder.iterdir()):
        child = f"{name}/{path.name}"
        if path.is_symlink() and path.exists() and _stays_inside(os.readlink(path), ancestors, real):
            yield child, Symlink(os.readlink(path))
        elif path.is_dir():
            yield from walk(path, child, (*ancestors, real))
        else:
            yield child, file_entry(path)


def file_entry(path: Path) -> File:
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode) or not os.access(path, os.R_OK):
        raise InputError(f"{path} is not a readable file", "Move it out of the way, or fix its permissions.")
    executable = bool(mode & stat.S_IXUSR)
    return File(path, executable, copy=path.suffix in (".py", ".sh") or (executable and not is_library(path.name)))


def _stays_inside(target: str, ancestors: tuple[Path, ...], folder: Path) -> bool:
    """Whether a link in `folder` would reach the same file on the device as it does on the host."""
    steps_up = PurePosixPath(target).parts.count("..")
    if os.path.isabs(target) or steps_up > len(ancestors):
        return False
    top = (*ancestors, folder)[-1 - steps_up]
    return Path(os.path.normpath(folder / target)).is_relative_to(top)


def _link_chain(path: Path) -> Iterator[tuple[str, Entry]]:
    """`libx.so -> libx.so.1 -> libx.so.1.2` brings all three names, since the loader may ask for any."""
    while path.is_symlink() and "/" not in (target := os.readlink(path).removeprefix("./")):
        yield path.name, Symlink(target)
        path = path.with_name(target)
    yield path.name, file_entry(path)


def _same(one: Entry, other: Entry) -> bool:
    if isinstance(one, File) and isinstance(other, File):
        return one.source is other.source or one.source.samefile(other.source)
    return one == other


@dataclass(frozen=True)
class Blob:
    """A file, or a tree, as the cache holds it."""

    source: Path
    sha256: str
    size: int
    executable: bool
    unpack: bool = False

    @classmethod
    def of(cls, file: File) -> Blob:
        version = version_of(file.source)
        return cls(file.source, sha256_of(file.source, version), version.size, file.executable, file.unpack)

    def digest(self, algorithm: str) -> str:
        """A device that lacks sha256sum checks its files with another hash."""
        return self.sha256 if algorithm == "sha256" else digest_of(self.source, version_of(self.source), algorithm)

    @property
    def name(self) -> str:
        """Short enough for a link to it to fit in its inode, which is much quicker to make and remove."""
        return self.sha256[:32] + (".t" if self.unpack else ".x" if self.executable else "")

"""Sending a value to another machine together with the files that it names. No content crosses twice.

```
CACHE/received/SHA256/content    each file that this machine has been sent
CACHE/parcels/KEY/...            links to those or copies, laid out as on the sender, so that neighbours stay neighbours
```
"""

from __future__ import annotations

import io
import os
import pickle
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from orchestrator import registry
from orchestrator.errors import JobError
from orchestrator.farm.wire import Pickler
from orchestrator.host.cache import cached, key_of
from orchestrator.host.hashes import sha256_of

CHUNK = 8 << 20

Read = Callable[[str, int], bytes]  # It calls `OfferedFiles.read` on the sender.

_LAYOUT = re.compile(r"/[^\s'\"]*/parcels/[0-9a-f]{24}(?=/)")


@dataclass(frozen=True)
class Packed:
    pickled: bytes
    files: dict[str, tuple[str, bool]]  # Each path on the sender has its hash, and whether it is a program.


class OfferedFiles:
    """The files that this machine has offered to others, by hash."""

    def __init__(self) -> None:
        self._paths: dict[str, Path] = {}

    def offer(self, path: Path) -> str:
        digest = sha256_of(path)
        self._paths[digest] = path
        return digest

    def path_of(self, digest: str) -> Path | None:
        path = self._paths.get(digest)
        return path if path and path.is_file() and sha256_of(path) == digest else None

    def read(self, digest: str, offset: int) -> bytes:
        with self._paths[digest].open("rb") as file:
            file.seek(offset)
            return file.read(CHUNK)

    def pack(self, value: object, folders: Iterable[Path] = ()) -> Packed:
        """Each `Path` in the value brings its file. A folder brings its contents only if it is among `folders`."""
        paths = [file for folder in folders for file in files_in(folder)]

        class Packer(Pickler):
            def persistent_id(self, one: object) -> str | None:
                if not isinstance(one, Path):
                    return None
                paths.append(one)
                return _name(one)

        buffer = io.BytesIO()
        Packer(buffer).dump(value)
        files = {_name(path): (self.offer(path), os.access(path, os.X_OK)) for path in paths if path.is_file()}
        return Packed(buffer.getvalue(), files)


def unpack(packed: Packed, read: Read) -> Any:
    """The value, with paths on this machine."""

    def lay_out(folder: Path) -> None:
        strict = [one for one in registry.formats().values() if one.refuses_linked_weights]
        suffixes = tuple(Path(str(one.file_name)).suffix for one in strict)
        model_folders = tuple(f"{os.path.dirname(name)}/" for name in packed.files if name.endswith(suffixes))
        for name, (digest, is_program) in packed.files.items():
            content = fetch(name, digest, read)
            target = folder / _name(Path("/", name))
            target.parent.mkdir(parents=True, exist_ok=True)
            # Links would share their mode, and some loaders refuse weights that have a second link.
            if is_program or (not name.endswith(suffixes) and name.startswith(model_folders)):
                shutil.copyfile(content, target)
                target.chmod(0o755 if is_program else 0o644)
            else:
                _link(content, target)

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, name: str) -> Path:
            return root / name

    root = cached("parcels", key_of(packed.files), lay_out)
    return Unpacker(io.BytesIO(packed.pickled)).load()


def fetch(name: str, digest: str, read: Read) -> Path:
    return cached("received", digest, partial(_receive, name, digest, read)) / "content"


def send_back(value: object) -> bytes:
    """A pickle of what was made from an unpacked value, with the sender's own paths."""

    class Returner(Pickler):
        def reducer_override(self, one: Any) -> Any:
            return (Path, (with_senders_paths(str(one)),)) if isinstance(one, Path) else NotImplemented

    buffer = io.BytesIO()
    Returner(buffer).dump(value)
    return buffer.getvalue()


def keep(folder: Path) -> None:
    """Count this folder's files as received, so that what was built here is never sent back."""
    for file in files_in(folder):
        cached("received", sha256_of(file), partial(_keep, file))


def download(digest: str, read: Read, file: IO[bytes]) -> None:
    while file.write(read(digest, file.tell())) == CHUNK:
        pass


def with_senders_paths(text: str) -> str:
    """For a message that names an unpacked file."""
    return _LAYOUT.sub("", text)


def files_in(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder, followlinks=True) for name in names]


def _name(path: Path) -> str:
    return os.path.abspath(path).lstrip("/")


def _receive(name: str, digest: str, read: Read, folder: Path) -> None:
    with (folder / "content").open("wb") as file:
        download(digest, read, file)
    if sha256_of(folder / "content") != digest:
        raise JobError("file-changed", f"/{name} changed while it was being sent", "Leave it alone during a run.")
    (folder / "content").chmod(0o444)


def _keep(file: Path, folder: Path) -> None:
    shutil.copyfile(file, folder / "content")


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        shutil.copyfile(source, target)

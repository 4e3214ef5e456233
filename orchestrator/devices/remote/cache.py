"""The host's side of the device cache: naming files by content, finding which are missing, and packing them."""

from __future__ import annotations

import hashlib
import re
import tarfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import dropwhile
from shlex import quote

from orchestrator.devices.bundle.files import PRIVATE, Blob, File, Folder, Inline, Symlink, Tree
from orchestrator.devices.tools import LARGE_MEMBER, Tools
from orchestrator.errors import JobError
from orchestrator.host.hashes import CHUNK, is_as_hashed

# Every cached file is dated September 2001. A write on the device changes that, whatever its clock says.
STAMP, STAMP_YEAR = 1_000_000_000, "2001"
BLOB_NAME = r"[0-9a-f]{32}(?:\.x)?"
PART_BYTES = 128 << 20  # Joining a file's parts needs this much more room on the device.
END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)


def rows_of(listing: str) -> dict[str, str]:
    """The lines that describe a cached file, by its name."""
    return {match[1]: match[0] for match in re.finditer(f"^.* ({BLOB_NAME})$", listing, re.MULTILINE)}


def size_in(row: str) -> int | None:
    """From a line of `ls -ln`. The size is the last of the numbers after the mode, since some omit the link count."""
    match = re.match(r"-\S+(?: +\d{1,18}){2,3} +(\d{1,18}) ", row)
    return int(match[1]) if match else None


def missing(blobs: Iterable[Blob], listing: str, *, algorithm: str | None = None) -> list[Blob]:
    """The blobs that `cache.sh list` shows to be absent or altered. With an `algorithm`, it has listed their hashes."""
    rows = rows_of(listing)

    def intact(blob: Blob) -> bool:
        row = rows.get(blob.name, "")
        if algorithm:
            return bool(row) and row.split()[:1] == [blob.digest(algorithm)]
        if not row.startswith("-r") or size_in(row) != blob.size or (blob.executable and row[3] != "x"):
            return False
        # Where ls shows no date, the device lists only the files whose date is right.
        date = list(dropwhile(str.isdecimal, row.split()[1:-1]))
        return not date or any(word.startswith(STAMP_YEAR) for word in date)

    return list({blob.name: blob for blob in blobs if not intact(blob)}.values())


def free_bytes(listing: str) -> int | None:
    match = re.search(r"^df .* (\d{1,18}) +(\d+) +(\d{1,18}) +\d+% ", listing, re.MULTILINE)
    return int(match[3]) * 1024 if match and int(match[1]) else None  # Some file systems report a size of zero.


def pack_folder(tree: Tree, blobs: dict[str, Blob]) -> Iterator[bytes]:
    """A job's folder as a tar stream of folders, links into the cache, and small files. No name meets a shell."""
    copies = []
    made = {""}
    # Root can write to a read-only file, and two links to one would change together.
    uses = Counter(blob.name for blob in blobs.values())
    for name, entry in tree.items():
        parents = [name[:index] for index, character in enumerate(name) if character == "/"]
        for folder in [*parents, name] if isinstance(entry, Folder) else parents:
            if folder not in made:
                made.add(folder)
                yield _header(folder, 0o755, kind=tarfile.DIRTYPE)
        if isinstance(entry, Inline):
            yield _member(name, entry.content)
        elif isinstance(entry, Symlink):
            yield _header(name, 0o777, kind=tarfile.SYMTYPE, target=entry.target)
        elif isinstance(entry, File) and blobs[name].size == 0 and not entry.executable:
            yield _member(name, b"")
        elif isinstance(entry, File) and (entry.copy or uses[blobs[name].name] > 1):
            copies.append(f"cp -f ../../cache/{blobs[name].name} {quote('./' + name)} || exit")
        elif isinstance(entry, File):
            target = "../" * (len(parents) + 2) + f"cache/{blobs[name].name}"
            yield _header(name, 0o777, kind=tarfile.SYMTYPE, target=target)
    # Android 7's shell keeps the last command's status after it sources an empty file, so this one is never empty.
    yield _member(f"{PRIVATE}/copy.sh", "\n".join([":", *copies, ""]).encode(errors="surrogateescape"))
    yield _member(f"{PRIVATE}/needs", "".join(sorted({f"{blob.name}\n" for blob in blobs.values()})).encode())
    yield END_OF_ARCHIVE


def pack_blobs(blobs: Iterable[Blob], on_sent: Callable[[int], object], tools: Tools) -> Iterator[bytes]:
    """The tar stream for `cache.sh receive`, read from disk a chunk at a time."""
    for blob in blobs:
        digest = None if is_as_hashed(blob.source, blob.sha256) else hashlib.sha256()
        with blob.source.open("rb") as file:
            for name, size in _members_of(blob, tools):
                yield _header(name, 0o555 if blob.executable else 0o444, size=size)
                left = size
                while chunk := file.read(min(CHUNK, left)):
                    if digest:
                        digest.update(chunk)
                    left -= len(chunk)
                    yield chunk
                    on_sent(len(chunk))
                if left:
                    break
                yield _padding(size)
        # The stream is cut short before its last member, so the file is never cached under another content's name.
        if left or not (digest.hexdigest() == blob.sha256 if digest else is_as_hashed(blob.source, blob.sha256)):
            raise JobError("file-changed", f"{blob.source} changed while it was being sent", "Run the job again.")
    yield _member("complete", b"") + END_OF_ARCHIVE


def _members_of(blob: Blob, tools: Tools) -> list[tuple[str, int]]:
    """Each name and size. The names of a file's parts sort in their order."""
    if not is_sent_in_parts(blob, tools):
        return [(blob.name, blob.size)]
    *starts, last = range(0, blob.size, PART_BYTES)
    parts = [(f"{blob.name}.part-{index:06}", PART_BYTES) for index in range(len(starts))]
    return [*parts, (f"{blob.name}.part-last", blob.size - last)]


def is_sent_in_parts(blob: Blob, tools: Tools) -> bool:
    return blob.size >= LARGE_MEMBER and not tools.tar_takes_large_members


def in_chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join small pieces, each of which would otherwise cost a packet."""
    pending = bytearray()
    for piece in pieces:
        is_large = len(piece) >= CHUNK // 4
        if pending and (is_large or len(pending) >= CHUNK // 4):
            yield bytes(pending)
            pending.clear()
        if is_large:
            yield piece
        else:
            pending += piece
    yield bytes(pending)


@lru_cache(maxsize=20_000)  # A header is the same for every job and device that has the file.
def _header(name: str, mode: int, *, kind: bytes = tarfile.REGTYPE, size: int = 0, target: str = "") -> bytes:
    info = tarfile.TarInfo(name)
    info.mode = mode
    info.type = kind
    info.size = size
    info.linkname = target
    info.mtime = STAMP
    return info.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")  # Old busybox and toybox cannot read PAX.


def _member(name: str, content: bytes) -> bytes:
    return _header(name, 0o644, size=len(content)) + content + _padding(len(content))


def _padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)

"""The host's side of the device cache: naming files by content, finding which are missing, and packing them."""

from __future__ import annotations

import hashlib
import re
import tarfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import accumulate, dropwhile
from shlex import quote
from typing import IO, NamedTuple

from orchestrator.devices.bundle import trees
from orchestrator.devices.bundle.files import PRIVATE, Blob, Entry, File, Folder, Inline, Symlink, Tree, unpacked_in
from orchestrator.devices.tools import HASHERS, LARGE_MEMBER, Tools
from orchestrator.errors import InputError, JobError
from orchestrator.host.hashes import CHUNK, is_as_hashed

# Every cached file is dated September 2001. A write on the device changes that, whatever its clock says.
STAMP, STAMP_YEAR = 1_000_000_000, "2001"
BLOB_NAME = r"[0-9a-f]{32}(?:\.[xt])?"
PART_BYTES = 128 << 20  # Joining a file's parts needs this much more room on the device.
REST_PART_BYTES = 4 << 20  # The same goes for the rest of a file whose start the device has kept.
END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)
FEWEST_REUSED = 32  # Taking a folder over costs two processes, which is as much as making this many links.
_NAMES_BYTES = 16_000  # This many bytes of arguments fit on any device's command line.


class Start(NamedTuple):
    """Where a push takes a blob up again. The device has `offset` bytes of one of its files, and all before that."""

    file: int
    offset: int
    held: int  # This many of the blob's bytes are there in all.
    is_whole: bool  # Such a file needs only to be checked.


class Sealed(NamedTuple):
    """What the seal in a job's folder describes. A job may follow another without a listing if this is the same."""

    cached: frozenset[str]
    folders: bytes  # These are the tar members of the reusable folders.


class PackedFolder(NamedTuple):
    sealed: Sealed
    fresh: bytes  # This tar stream has all but the reusable folders.

    @property
    def whole(self) -> bytes:
        return self.sealed.folders + self.fresh


def rows_of(listing: str) -> dict[str, str]:
    """The lines that describe a cached file or tree, by its name."""
    return {match[1]: match[0] for match in re.finditer(f"^.* ({BLOB_NAME})$", listing, re.MULTILINE)}


def size_in(row: str) -> int | None:
    """From a line of `ls -ln`. The size is the last of the numbers after the mode, since some omit the link count."""
    match = re.match(r"-\S+(?: +\d{1,18}){2,3} +(\d{1,18}) ", row)
    return int(match[1]) if match else None


def has_its_date(row: str) -> bool:
    """Whether a line of `ls -ln` shows the date of a cached file, or none at all."""
    date = list(dropwhile(str.isdecimal, row.split()[1:-1]))
    return not date or any(word.startswith(STAMP_YEAR) for word in date)


def missing(blobs: Iterable[Blob], listing: str, *, algorithm: str | None = None) -> list[Blob]:
    """The blobs that `cache.sh list` shows to be absent or altered. With an `algorithm`, it has listed their hashes."""
    rows = rows_of(listing)

    def intact(blob: Blob) -> bool:
        row = rows.get(blob.name, "")
        if algorithm and row:
            return row.split()[:1] == [digest_of(blob, algorithm)]
        if blob.unpack:
            return row.startswith("intact ")
        if not row.startswith("-r") or size_in(row) != blob.size or (blob.executable and row[3] != "x"):
            return False
        return has_its_date(row)  # Where ls shows no date, the device lists only the files whose date is right.

    return list({blob.name: blob for blob in blobs if not intact(blob)}.values())


def digest_of(blob: Blob, algorithm: str) -> str:
    """The hash that the device works out for it."""
    return trees.digest_of_files(blob, algorithm) if blob.unpack else blob.digest(algorithm)


def room_for(blob: Blob) -> int:
    return trees.unpacked_size(blob) if blob.unpack else blob.size


def bytes_in(blob: Blob) -> int:
    """What `pack_blobs` reports as sent."""
    return sum(member.size for member in trees.members_of(blob)) if blob.unpack else blob.size


def free_bytes(listing: str) -> int | None:
    match = re.search(r"^df .* (\d{1,18}) +(\d+) +(\d{1,18}) +\d+% ", listing, re.MULTILINE)
    return int(match[3]) * 1024 if match and int(match[1]) else None  # Some file systems report a size of zero.


def reusable_folders(tree: Tree) -> set[str]:
    """The top folders that are quicker to take over from the job before, and check, than to make again."""
    sizes = Counter(name.partition("/")[0] for name in tree)
    sent_each_time = {name.partition("/")[0] for name, entry in tree.items() if isinstance(entry, Inline)}
    return {name for name, size in sizes.items() if size >= FEWEST_REUSED} - sent_each_time - {PRIVATE}


def pack_folder(tree: Tree, blobs: dict[str, Blob], reusable: Collection[str] = ()) -> PackedFolder:
    """A job's folder as a tar stream of folders, links into the cache, and small files."""
    inline = {name: entry for name, entry in tree.items() if isinstance(entry, Inline)}
    layout = {**tree, **dict.fromkeys(inline, Inline(b""))}
    sealed, fresh = _pack_layout(tuple(layout.items()), tuple(blobs.items()), frozenset(reusable))
    small_files = (_member(name, entry.content, entry.mode) for name, entry in inline.items())
    return PackedFolder(sealed, b"".join([fresh, *small_files, END_OF_ARCHIVE]))


@lru_cache(maxsize=4)  # The jobs of a sweep mostly differ only in their inline files, which this leaves out.
def _pack_layout(
    entries: tuple[tuple[str, Entry], ...], named_blobs: tuple[tuple[str, Blob], ...], reusable: frozenset[str]
) -> tuple[Sealed, bytes]:
    tree = dict(entries)
    blobs = dict(named_blobs)
    copies = []
    reused: list[bytes] = []
    fresh: list[bytes] = []
    made = {""}
    # Root can write to a read-only file, and two links to one would change together.
    uses = Counter(blob.name for blob in blobs.values())
    unpacked = unpacked_in(tree)
    for name, entry in tree.items():
        members = reused if name.partition("/")[0] in reusable else fresh
        up = "../" * (name.count("/") + 2)
        if (innermost := name if isinstance(entry, Folder) else name.rpartition("/")[0]) not in made:
            for folder in accumulate(innermost.split("/"), "{}/{}".format):
                if folder in unpacked:
                    problem = f"'{name}' would be inside '{folder}', which jobs share"
                    raise InputError(problem, "Give it another name.")
                if folder not in made:
                    made.add(folder)
                    members.append(_header(folder, 0o755, kind=tarfile.DIRTYPE))
        if isinstance(entry, Symlink):
            members.append(_link(name, entry.target))
        elif name in unpacked:
            members.append(_link(name, f"{up}cache/{blobs[name].name}/tree"))
        elif isinstance(entry, File) and blobs[name].size == 0 and not entry.executable:
            copies.append(f"true >{quote('./' + name)} || exit")
        elif isinstance(entry, File) and (entry.copy or uses[blobs[name].name] > 1):
            copies.append(f"cp -f ../../cache/{blobs[name].name} {quote('./' + name)} || exit")
        elif isinstance(entry, File):
            members.append(_link(name, f"{up}cache/{blobs[name].name}"))
    files = sorted({blob.name for blob in blobs.values() if not blob.unpack})
    # Android 7's shell keeps the last command's status after it sources an empty file, so no script is ever empty.
    own = {
        "copy.sh": "\n".join([":", *copies, ""]).encode(errors="surrogateescape"),
        "needs": _lines(files),
        "cached": _calls_for(files),
        "reusable": _calls_for(quote(f"./{name}") for name in sorted(reusable)),
    }
    if unpacked:
        own["trees"] = _lines(blobs[name].name for name in unpacked)
    fresh += [_member(f"{PRIVATE}/{name}", content) for name, content in own.items()]
    return Sealed(frozenset(uses), b"".join(reused)), b"".join(fresh)


def _link(name: str, target: str) -> bytes:
    return _header(name, 0o777, kind=tarfile.SYMTYPE, target=target)


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in sorted(set(names))).encode()


def pack_blobs(
    blobs: Iterable[Blob], starts: Mapping[str, Start], on_sent: Callable[[int], object], tools: Tools
) -> Iterator[bytes]:
    """The tar stream for `cache.sh receive`, read from disk a chunk at a time. `starts` says what it has already."""
    kept = []
    for blob in blobs:
        if start := starts.get(blob.name):
            kept.append(blob)
            pieces = _rest_of_tree(blob, start) if blob.unpack else _rest_of_file(blob, start)
        else:
            pieces = _tree_pieces(blob) if blob.unpack else _file_pieces(blob, tools)
        with blob.source.open("rb") as file:
            source = _Source(blob, file)
            for header, offset, size in pieces:
                yield header
                source.skip_to(offset)
                for chunk in source.read(size):
                    yield chunk
                    on_sent(len(chunk))
                yield _padding(size)
            source.check()
    if kept and tools.hasher:
        for name, unpack in {".kept-files": False, ".kept-trees": True}.items():
            rows = (f"{digest_of(one, HASHERS[tools.hasher])} {one.name}" for one in kept if one.unpack == unpack)
            yield _member(name, _lines(rows))
    yield _member("complete", b"") + END_OF_ARCHIVE


class _Source:
    """Reads a blob from start to end, and raises if it is no longer what was hashed.

    That cuts the stream short before its last member, so nothing is ever cached under another content's name.
    """

    def __init__(self, blob: Blob, file: IO[bytes]) -> None:
        self._blob = blob
        self._file = file
        self._digest = None if is_as_hashed(blob.source, blob.sha256) else hashlib.sha256()

    def read(self, size: int) -> Iterator[bytes]:
        while size > 0:
            if not (chunk := self._file.read(min(CHUNK, size))):
                raise self._changed()
            if self._digest:
                self._digest.update(chunk)
            size -= len(chunk)
            yield chunk

    def skip_to(self, offset: int) -> None:
        if not self._digest:
            self._file.seek(max(offset, self._file.tell()))
        for _ in self.read(offset - self._file.tell()):
            pass

    def check(self) -> None:
        blob = self._blob
        self.skip_to(blob.size)
        if not (self._digest.hexdigest() == blob.sha256 if self._digest else is_as_hashed(blob.source, blob.sha256)):
            raise self._changed()

    def _changed(self) -> JobError:
        return JobError("file-changed", f"{self._blob.source} changed while it was being sent", "Run the job again.")


class _Piece(NamedTuple):
    """Bytes of the stream, and the part of a blob that follows them."""

    header: bytes
    offset: int = 0
    size: int = 0


def _file_pieces(blob: Blob, tools: Tools) -> Iterator[_Piece]:
    if is_sent_in_parts(blob, tools):
        yield from _parts(blob.name, 0, blob.size, PART_BYTES)
    else:
        yield _Piece(_header(blob.name, 0o555 if blob.executable else 0o444, size=blob.size), 0, blob.size)


def _rest_of_file(blob: Blob, start: Start) -> Iterator[_Piece]:
    if not start.is_whole:
        yield from _parts(blob.name, start.offset, blob.size, REST_PART_BYTES)


def _parts(name: str, start: int, end: int, part_bytes: int) -> Iterator[_Piece]:
    """Their names sort in their order. The last, which may be empty, has the device set the file's mode and date."""
    *offsets, last = range(start, end, part_bytes) or [start]
    for index, offset in enumerate(offsets):
        yield _Piece(_header(f"{name}.part-{index:06}", 0o444, size=part_bytes), offset, part_bytes)
    yield _Piece(_header(f"{name}.part-last", 0o444, size=end - last), last, end - last)


def _tree_pieces(blob: Blob) -> Iterator[_Piece]:
    """Its files are read-only and dated as any cached file is. Its folders stay writable, so that `rm -rf` works."""
    members = trees.members_of(blob)
    paths = (quote(f"tree/{one.name}") for one in members if one.is_file)
    yield _Piece(_header(blob.name, 0o755, kind=tarfile.DIRTYPE))
    yield _Piece(_member(f"{blob.name}/size", f"{room_for(blob)}\n".encode()))
    yield _Piece(_member(f"{blob.name}/files", _calls_for(paths)))
    yield _Piece(_header(f"{blob.name}/tree", 0o755, kind=tarfile.DIRTYPE))
    yield from (_tree_piece(blob, one) for one in members)


def _rest_of_tree(blob: Blob, start: Start) -> Iterator[_Piece]:
    """Every link is sent again, since a tar may put off making them until its stream has ended."""
    members = trees.members_of(blob)
    index = [index for index, one in enumerate(members) if one.is_file][start.file]
    cut = members[index]
    link = f"{blob.name}/cut{'.x' if cut.executable else ''}"
    yield _Piece(_header(link, 0o777, kind=tarfile.SYMTYPE, target=f"tree/{cut.name}"))
    yield from _parts(link, cut.offset + start.offset, cut.offset + cut.size, REST_PART_BYTES)
    links = [one for one in members[:index] if one.kind == tarfile.SYMTYPE]
    yield from (_tree_piece(blob, one) for one in [*members[index + 1 :], *links])


def _tree_piece(blob: Blob, one: trees.Member) -> _Piece:
    mode = 0o555 if one.executable else 0o444 if one.is_file else 0o755
    header = _header(f"{blob.name}/tree/{one.name}", mode, kind=one.kind, size=one.size, target=one.target)
    return _Piece(header, one.offset, one.size)


def _calls_for(words: Iterable[str]) -> bytes:
    """A script that passes shell words to the function `each`. No way of quoting names suits every xargs."""
    calls: list[bytearray] = []
    for word in words:
        if not calls or len(calls[-1]) > _NAMES_BYTES:
            calls.append(bytearray(b"each"))
        calls[-1] += f" {word}".encode(errors="surrogateescape")
    return b" &&\n".join([*calls, b":\n"])


def is_sent_in_parts(blob: Blob, tools: Tools) -> bool:
    return not blob.unpack and blob.size >= LARGE_MEMBER and not tools.tar_takes_large_members


def require_sendable(blob: Blob, tools: Tools) -> None:
    """A tree's files are never sent in parts."""
    if blob.unpack and not tools.tar_takes_large_members:
        for member in trees.members_of(blob):
            if member.size >= LARGE_MEMBER:
                problem = f"the device's tar cannot unpack {member.name}, which is 2 GiB or more"
                raise JobError("missing-tool", problem, "Take it out of its folder, and list it in the job's 'files'.")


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


def _member(name: str, content: bytes, mode: int = 0o644) -> bytes:
    return _header(name, mode, size=len(content)) + content + _padding(len(content))


def _padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)

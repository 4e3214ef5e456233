"""What a device has kept of a push that was cut short: the host's side of `resume.sh`."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from shlex import join, quote

from orchestrator.devices.bundle import trees
from orchestrator.devices.bundle.files import Blob
from orchestrator.devices.remote.cache import BLOB_NAME, Start, size_in
from orchestrator.devices.shell import ownership, script
from orchestrator.transports.base import Transport

# In a job's folder, this says whether any push has left something. It starts no process.
MENTION_PUSHES = 'for push in ../../incoming/*[0-9]; do [ ! -d "$push" ] || echo unfinished; done'
_DISCARD_S = 300


@dataclass(frozen=True)
class Kept:
    folder: str = ""  # This is its name in `incoming/`.
    starts: dict[str, Start] = field(default_factory=dict)  # How much is there of each blob that is needed.
    useless: list[str] = field(default_factory=list)


def mentions_pushes(listing: str) -> bool:
    return "unfinished" in listing.splitlines()


def marked(job: str) -> str:
    """To go before a command that works on a push. A job's name is RUN.DEVICE.TOKEN, and this gives it a new token."""
    return f"ORCH_PUSH={quote(job.rpartition('.')[0])}.{secrets.token_hex(4)}"


def as_unpacker(mark: str) -> str:
    """To go before a command that reads that push from the link. A later survey ends it, as it does tar."""
    return f"{mark} ORCH_UNPACKING={mark.partition('=')[2]}"


def survey(workdir: str, job: str, remove: Iterable[str]) -> tuple[str, bytes]:
    """A command and its stdin. It prints what `read_survey` takes."""
    return _call(workdir, job, join(["survey_pushes", *remove]))


def discard(transport: Transport, workdir: str, job: str) -> bool:
    """Remove all that was kept, and say whether there was any. It needs no room on the device."""
    command, stdin = _call(workdir, job, "discard_pushes")
    return bool(transport.run(command, stdin=[stdin], timeout=_DISCARD_S).stdout.strip())


def read_survey(said: str, needed: Iterable[Blob]) -> Kept:
    if not (folder := re.search(r"^kept-in (orch-\d+)$", said, re.MULTILINE)):
        return Kept()
    blobs = {blob.name: blob for blob in needed}
    # A tree is listed as a folder first. The row of its last file, if it has one, replaces that.
    rows = re.findall(rf"^kept ({BLOB_NAME}) (\d{{1,9}}) (.*)$", said, re.MULTILINE)
    starts = {name: _start_of(blobs[name], int(count), row) if name in blobs else None for name, count, row in rows}
    usable = {name: start for name, start in starts.items() if start}
    return Kept(folder[1], usable, [name for name in starts if name not in usable])


def _start_of(blob: Blob, count: int, row: str) -> Start | None:
    """`row` describes the last of the `count` files that have begun to arrive."""
    sizes = [one.size for one in trees.members_of(blob) if one.is_file] if blob.unpack else [blob.size]
    size = size_in(row)
    if size is None or not 0 < count <= len(sizes) or size > sizes[count - 1]:
        return None
    is_whole = not blob.unpack and size == blob.size and row.startswith("-r-x" if blob.executable else "-r--")
    return Start(count - 1, size, sum(sizes[: count - 1]) + size, is_whole)


def _call(workdir: str, job: str, line: str) -> tuple[str, bytes]:
    return f"cd {quote(workdir)} && {marked(job)} sh -s", ownership() + script("resume.sh") + f"{line}; exit\n".encode()

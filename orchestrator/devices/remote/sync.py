"""Bringing one job's folder, and the cached files that it links to, onto a device."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from shlex import quote

from orchestrator.devices.bundle.files import PRIVATE, Blob, File, Tree
from orchestrator.devices.remote import cache, eviction, kept
from orchestrator.devices.remote.compression import Compression
from orchestrator.devices.remote.headway import Headway, Mend
from orchestrator.devices.tools import HASHERS, Tools
from orchestrator.errors import DeviceError, JobError
from orchestrator.transports.base import Completed, Transport
from orchestrator.transports.pushes import PushSlot

SLOWEST_BYTES_PER_S = 20_000
SLOWEST_DISK_BYTES_PER_S = 2_000_000
SPARE_BYTES = 16 << 20  # This much is kept free for a job's logs and outputs.
READ_SENSORS = f"sh {PRIVATE}/sensors.sh full"

_CACHE = f"sh {PRIVATE}/cache.sh"
_LEAST_EVICTION_BYTES = 1 << 20
MAKE_ROOM = "Free some space on the device, or choose another 'workdir'."


class _TooLarge(JobError):
    """Even an empty cache would leave no room for the job, so nothing is evicted for it."""


@dataclass(frozen=True)
class SyncPolicy:
    verify: bool
    check_space: bool
    cache_limit: int
    stall: float
    push_slot: PushSlot = field(default_factory=PushSlot)
    mend: Mend | None = None
    compression: Compression = field(default_factory=Compression)


@dataclass(frozen=True)
class Shortcut:
    """Shell text, and its stdin, that makes a job's folder in the same round trip as its launch. It may fail."""

    command: str
    stdin: bytes


class Sync:
    def __init__(
        self,
        transport: Transport,
        workdir: str,
        folder: str,
        tree: Tree,
        blobs: dict[str, Blob],
        policy: SyncPolicy,
        tools: Tools,
        in_use: Callable[[], set[str]],
    ) -> None:
        """`in_use` gives the names of the cached files that staged jobs link to, this one included."""
        self._transport = transport
        self._workdir = workdir
        self._folder = quote(folder)
        self._job = folder.rpartition("/")[2]
        self._tree = tree
        self._blobs = blobs
        self._policy = policy
        self._in_use = in_use
        self._tools = tools
        self._algorithm = HASHERS[tools.hasher] if policy.verify and tools.hasher else None
        self._headway = Headway(policy.mend)
        self._sent = 0
        self.reusable: set[str] = set()  # These folders may pass from job to job.
        # Hashing, copying and flushing files keep a device silent for a time that grows with their size.
        self.stall = policy.stall + sum(blob.size for blob in self._blobs.values()) / SLOWEST_DISK_BYTES_PER_S

    def run(self, first: str, on_sent: Callable[[int, int], object]) -> str:
        """`first` is shell text to save a round trip for. Returns the device's last listing, with its sensors."""
        amount = max(sum(blob.size for blob in self._blobs.values()), _LEAST_EVICTION_BYTES)

        def attempt() -> str:
            nonlocal first
            before, first = first, f"rm -rf {self._folder}; "
            return self._sync(before, on_sent)

        while True:
            try:
                return self._headway.see_through(attempt)
            except JobError as error:
                # df can be absent or too hopeful, and a disk can be too full even for the job's folder.
                if error.code != "no-space" or isinstance(error, _TooLarge):
                    raise
                if not self._discard_kept() and not self._evict(self._spare(), amount):
                    raise
            amount = 4 * amount

    @cached_property
    def _packed(self) -> cache.PackedFolder:
        return cache.pack_folder(self._tree, self._blobs, self.reusable)

    @property
    def sealed(self) -> cache.Sealed | None:
        """A seal goes by sizes and dates, so it cannot stand in for hashes."""
        return None if self._policy.verify else self._packed.sealed

    def shortcut(self, previous: str) -> Shortcut:
        """If the job before had these very files, the device itself can tell that none has changed since.

        It removes that job's folder, `previous`, and fails without it, so one that arrives late can be disarmed.
        """
        command = f"[ -d {quote(previous)} ] && {self._unpack()} && {_CACHE} unchanged {quote(previous)}"
        return Shortcut(command, self._packed.fresh)

    def _unpack(self) -> str:
        # Only GNU tar reads TAR_OPTIONS. Without -P it makes each link that holds ".." in three steps.
        return f"mkdir -p {self._folder} && cd {self._folder} && TAR_OPTIONS=-P tar -xof -"

    def _sync(self, first: str, on_sent: Callable[[int, int], object]) -> str:
        create = f"{first}{self._unpack()} && {kept.MENTION_PUSHES} && {_CACHE} list"
        listing = self._list_after(create, [self._packed.whole], 0)
        found = kept.Kept()
        needed = self._needed(listing)
        if needed and kept.mentions_pushes(listing):
            listing, found = self._survey_kept()
            needed = self._needed(listing)
        for blob in needed:
            cache.require_sendable(blob, self._tools)
        in_parts = any(cache.is_sent_in_parts(blob, self._tools) for blob in needed)
        if in_parts:
            self._tools.require("chmod", "touch", why="a file too large for its tar needs")
        held = sum(start.held for start in found.starts.values())
        room = sum(map(cache.room_for, needed)) - held + in_parts * cache.PART_BYTES
        self._make_room(room, cache.free_bytes(listing))
        if not needed:
            return listing
        left = sum(map(cache.bytes_in, needed)) - held
        if self._tools.can_resume:
            self._headway.note(-left)
        # The slot is taken first, so that waiting for it is no part of the push's deadline.
        with self._policy.push_slot:
            listing = self._push(needed, found, left, on_sent)
        if damaged := cache.missing(self._blobs.values(), listing, algorithm=self._algorithm):
            if any(blob.name in found.starts for blob in damaged):  # It failed its check, and is now sent whole.
                return self._sync(f"rm -rf {self._folder}; ", on_sent)
            fix = "Check the device's storage, or choose another 'workdir'."
            raise JobError("bad-workdir", f"{damaged[0].source} did not arrive whole", fix)
        used = re.search(r"^du (\d+)", listing, re.MULTILINE)
        if used and int(used[1]) * 1024 > self._policy.cache_limit:
            cached = eviction.cached_files(self._transport, self._workdir)
            in_use = self._in_use()
            excess = sum(file.size for file in cached) - self._policy.cache_limit
            self._evict([file for file in cached if file.name not in in_use], excess)
        return listing

    def _needed(self, listing: str) -> list[Blob]:
        if self._policy.verify and not self._algorithm:  # Files that cannot be checked are sent again.
            listing = ""
        return cache.missing(self._blobs.values(), listing, algorithm=self._algorithm)

    def _survey_kept(self) -> tuple[str, kept.Kept]:
        """The cache is listed again, since a push that had lost only its link may have added to it meanwhile."""

        def survey(remove: list[str]) -> tuple[str, kept.Kept]:
            command, stdin = kept.survey(self._workdir, self._job, remove)
            listing = self._list_after(f"{command} && cd {self._folder} && {_CACHE} list", [stdin], 0)
            return listing, kept.read_survey(listing, self._needed(listing))

        if not self._tools.can_resume:
            self._discard_kept()
        listing, found = survey([])
        if found.useless and not found.starts:
            self._discard_kept()
        return survey(found.useless) if found.useless else (listing, found)

    def _discard_kept(self) -> bool:
        return kept.discard(self._transport, self._workdir, self._job)

    def _make_room(self, size: int, free: int | None) -> None:
        if free is None:
            return
        copies = sum(self._blobs[name].size for name, one in self._tree.items() if isinstance(one, File) and one.copy)
        if (short := size + copies + min(SPARE_BYTES, size) - free) <= 0:
            return
        spare = self._spare()
        if self._policy.check_space and (most := free + sum(file.size for file in spare)) < size:
            problem = f"the job needs {size / 1e6:,.1f} MB, and {self._workdir} has {most / 1e6:,.1f} MB free"
            raise _TooLarge("no-space", problem, MAKE_ROOM)
        self._evict(spare, short)

    def _spare(self) -> list[eviction.CachedFile]:
        """The cached files that no staged job needs."""
        in_use = self._in_use()
        return [file for file in eviction.cached_files(self._transport, self._workdir) if file.name not in in_use]

    def _evict(self, files: list[eviction.CachedFile], amount: int) -> int:
        return eviction.remove(self._transport, self._workdir, eviction.oldest(files, amount))

    def _push(self, needed: list[Blob], found: kept.Kept, size: int, on_sent: Callable[[int, int], object]) -> str:
        total = self._sent + size

        def count(more: int) -> None:
            self._sent += more
            on_sent(self._sent, total)

        stream = cache.pack_blobs(needed, found.starts, count, self._tools)
        mark, unpack = kept.marked(self._job), ""
        if codec := self._policy.compression.codec_for(needed, size, self._transport, self._policy.stall):
            stream, unpack = codec.pack(stream), f"{kept.as_unpacker(mark)} {codec.unpacker} | "
        receive = f"cd {self._folder} && {unpack}{mark} ORCH_KEPT={found.folder} {_CACHE} receive"
        try:
            return self._list_after(receive, stream, size)
        except DeviceError:
            raise
        except JobError as error:  # The device cannot tell a full disk or a changed file from a cut.
            with suppress(DeviceError):
                self._discard_kept()
            if not codec or error.code != "bad-workdir":
                raise
        self._policy.compression.give_up()  # The unpacker may be at fault, or short of memory.
        return self._push(needed, kept.Kept(), sum(map(cache.bytes_in, needed)), on_sent)

    def _list_after(self, command: str, stream: Iterable[bytes], size: int) -> str:
        done = self._transport.run(
            f"{command}{' verify' if self._algorithm else ''} && {READ_SENSORS}",
            stdin=stream if isinstance(stream, list) else cache.in_chunks(stream),
            timeout=2 * self.stall + size / SLOWEST_BYTES_PER_S,
            stall=self.stall,
        )
        check_workdir(done, self._workdir)
        return done.stdout.decode(errors="replace")


def check_workdir(done: Completed, workdir: str) -> None:
    """For a command that only handles files there."""
    if done.status == 0:
        return
    said = "; ".join(complaints(done)[:3]) or f"status {done.status}"
    if any(sign in said.lower() for sign in ("no space left", "quota exceeded", "wrote only", "short write")):
        raise JobError("no-space", f"{workdir} is full: {said}", MAKE_ROOM)
    fix = "Set the device's 'workdir' to a writable folder on a file system that has symbolic links."
    raise JobError("bad-workdir", f"cannot work in {workdir}: {said}", fix)


def complaints(done: Completed) -> list[str]:
    """What a command said on stderr, less heartbeats and tar's remarks on a device's clock."""
    lines = done.stderr.decode(errors="replace").splitlines()
    return [line for line in lines if line.strip() and "in the future" not in line]

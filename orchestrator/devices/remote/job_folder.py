"""One job's folder on a device: launching it, and bringing its files back."""

from __future__ import annotations

import math
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from shlex import quote

from orchestrator.devices.artifacts import LaunchFiles, unpack
from orchestrator.devices.bundle.files import PRIVATE
from orchestrator.devices.remote.collection import Collection, is_too_large
from orchestrator.devices.remote.headway import MOST_SETBACKS, Headway
from orchestrator.devices.remote.sensors import read_sensors
from orchestrator.devices.remote.sync import (
    READ_SENSORS,
    SLOWEST_DISK_BYTES_PER_S,
    Shortcut,
    Sync,
    SyncPolicy,
    check_workdir,
    complaints,
)
from orchestrator.devices.shell import removal, script
from orchestrator.devices.tools import Tools
from orchestrator.errors import JobError, LaunchLost
from orchestrator.host.masking import NO_MASK, Mask
from orchestrator.host.writing import write_beside
from orchestrator.results.types import Reading
from orchestrator.transports.base import Completed, Transport

COLLECT_S = 600
_LONGEST_LAUNCH_S = 7 * 24 * 3600

_STOP = f"sh {PRIVATE}/supervisor.sh stop"
_CHECK_LINK = "Check the device's power and its link."
_NOT_STAGED = 77
_LOST = {
    75: "another run took the device while this one was out of touch",
    76: "the job vanished from the device, which may have rebooted",
}


@dataclass
class DeviceState:
    """What the jobs on one device know of it between them."""

    reading: Reading = field(default_factory=Reading)  # The latest one comes with each staging and each launch.
    read_at: float = -math.inf
    listing: str = ""  # This is the cache as it was when it last held all that a job needed.
    distrust_cache: bool = False
    mask: Mask = NO_MASK  # Whatever comes back from the device goes through this.
    timing: bool = False  # While this is set, any other command would disturb a measurement.
    # Their launches may be running with nobody waiting for them, as after a lost link.
    unattended: list[JobFolder] = field(default_factory=list)

    def note_reading(self, text: str) -> None:
        self.reading = (read_sensors(text) or [Reading()])[-1]
        self.read_at = time.monotonic()

    def stop_unattended(self) -> None:
        while self.unattended:
            self.unattended[-1].stop()
            self.unattended.pop()

    def clear_the_way(self, for_job: JobFolder | None = None) -> None:
        """Nothing may run beside a launch or a push. A launch whose result is still wanted is left to finish."""
        for folder in [one for one in self.unattended if one is not for_job]:
            if folder.released:
                folder.stop()
            else:
                folder.wait_for_launch()
            self.unattended.remove(folder)


class JobFolder:
    def __init__(
        self,
        transport: Transport,
        workdir: str,
        name: str,
        needs: set[str],
        state: DeviceState,
        policy: SyncPolicy,
        tools: Tools,
    ) -> None:
        """`needs` are the names of the cached files that it links to."""
        self._transport = transport
        self._workdir = workdir
        self.name = name
        self.needs = needs
        self._state = state
        self.path = self._path_of(name)
        self.released = False
        self._mend = policy.mend
        self._hasher = tools.hasher
        self._collection: Collection | None = None
        self._command_s = policy.stall
        self._stall = policy.stall  # It grows with the job's files, since copying those keeps the device silent.
        self._stopped = False
        # These are set for as long as the folder may not exist yet.
        self._unstaged: Callable[[], str] | None = None
        self._shortcut: Shortcut | None = None
        self._replaces: list[str] = []

    @property
    def names(self) -> list[str]:
        """Its own, and those of the released folders that its staging has yet to remove."""
        return [self.name, *self._replaces] if self._unstaged else [self.name]

    @property
    def removal(self) -> str:
        """Shell text that ends whatever still runs in the folder, and removes it."""
        return f"(cd {quote(self.path)} && {{ {_STOP}; sh {PRIVATE}/cache.sh trim; }}); {self._remove(self.names)}"

    def stage(self, sync: Sync, replaces: list[str], on_sent: Callable[[int, int], object], *, may_wait: bool) -> None:
        """If the one folder that it replaces had the same files, it `may_wait` for the first launch to stage it."""
        self._stall = sync.stall
        self._replaces = replaces
        if may_wait and len(replaces) == 1:
            self._shortcut = sync.shortcut(self._path_of(replaces[0]), self._state.listing)
        # A shortcut that fails leaves half a folder behind.
        self._unstaged = partial(
            sync.run, self._remove([*replaces, self.name] if self._shortcut else replaces), on_sent
        )
        if not self._shortcut:
            self._finish_staging()

    def release(self) -> None:
        """Say that the job is done with. Its folder goes when the next one is staged, or the workspace is closed."""
        self.released = True
        self._drop_collection()

    def _finish_staging(self) -> None:
        """The long way, which finds and sends whatever is missing."""
        if self._unstaged:
            self._shortcut = None
            self._state.listing = ""  # If the staging fails, no shortcut may rely on the listing from before it.
            self._state.listing = self._unstaged()
            self._unstaged = None
            self._state.note_reading(self._state.listing)
            if self._stopped:  # The file that said so was removed with the shortcut's folder.
                self.stop()

    def end_of(self, number: int) -> str:
        """The file that the supervisor makes on the device when this launch is over."""
        return f"{self.path}/{PRIVATE}/turn-{number}/done"

    def has_begun(self) -> bool:
        """Whether a first launch was started in it, and not stopped."""
        private = quote(f"{self.path}/{PRIVATE}")
        check = f"test -d {private}/turn-1 && test ! -e {private}/stopped"
        return self._transport.run(check, timeout=self._stall).status == 0

    def launch(self, number: int, timeout: float, artifacts: Path, collect: Sequence[str] = ()) -> LaunchFiles:
        """Run the staged job once. Its logs land in `artifacts/launch-NUMBER`, and what is collected beside that.

        It may be called again for the same number, after a dropped link or by another process: the job runs only once.
        """
        files = LaunchFiles(artifacts / f"launch-{number}")
        if files.is_complete:
            return files
        self._state.clear_the_way(self)
        try:
            return self._launch_and_collect(number, timeout, files, collect)
        except OSError as error:
            self._drop_collection()
            if not is_too_large(error, artifacts):
                raise
        with suppress(OSError, JobError):  # The logs may still fit.
            self._launch_and_collect(number, timeout, files, ())
        problem = f"the files of launch {number} are too large for the host's disk, at {artifacts}"
        fix = "Collect less, free some space on the host, or use --store on a disk with room for twice their size."
        raise JobError("no-space", problem, fix)

    def read_sensors(self) -> Reading:
        self._finish_staging()
        self._state.note_reading(self._in_job(READ_SENSORS))
        return self._state.reading

    def diagnose(self, folder: Path) -> None:
        """Save the system's logs that are readable."""
        _, *parts = re.split(
            r"^==== (dmesg|logcat|tombstone)\.log\n", self._in_job("sh -s", script("diagnose.sh")), flags=re.MULTILINE
        )
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            if text.strip():
                write_beside(folder / f"{name}.log", self._state.mask.text(text))

    def wait_for_launch(self) -> None:
        """Asking for a launch that has begun only waits for it. Its own deadline ends it, on the device."""
        rejoin = f'[ -d "$turn" ] && sh {PRIVATE}/supervisor.sh run "${{turn##*-}}" 1'
        command = f"cd {quote(self.path)} && for turn in {PRIVATE}/turn-*; do {rejoin}; done"
        self._transport.run(command, timeout=_LONGEST_LAUNCH_S, stall=self._stall)

    def stop(self) -> None:
        """End the running launch. May be called from another thread."""
        self._stopped = True
        if self._unstaged:  # Its launch may be on the way, and must find this file when it arrives.
            private = f"{quote(self.path)}/{PRIVATE}"
            self._transport.run(f"mkdir -p {private} && : >{private}/stopped", timeout=self._command_s)
        self._in_job(_STOP)

    def _launch_and_collect(
        self, number: int, timeout: float, files: LaunchFiles, collect: Sequence[str]
    ) -> LaunchFiles:
        # The archive arrives with its secrets unmasked, so it must not wait in the store.
        waits_in = Path(self._private_folder.name) if self._state.mask else files.folder.parent
        collection = self._collection = Collection(waits_in, number, collect, self._hasher)
        enter = f"cd {quote(self.path)} 2>/dev/null || exit 76\n"
        run = f"{enter}sh {PRIVATE}/supervisor.sh run {number} {math.ceil(timeout)} || exit\n"
        headway = Headway(self._mend)

        def fetch() -> Completed:
            self._state.unattended = [self]
            try:
                done = self._stage_and_wait_for(run + collection.ask_for_the_rest(), timeout, collection)
            finally:
                if collection.size and self._hasher:
                    headway.note(collection.size)
            if done.status in _LOST:
                self._state.distrust_cache |= done.status == 76  # A crash can leave cached files unwritten.
                raise LaunchLost("unreachable", _LOST[done.status], _CHECK_LINK)
            self._state.unattended = []
            if not collection.is_resumed:  # Else the hash decides, which also covers a tail that cannot skip bytes.
                check_workdir(done, self._workdir)
            return done

        def is_sound() -> bool:
            deadline = self._stall + collection.size / SLOWEST_DISK_BYTES_PER_S
            said = self._transport.run(enter + collection.ask_for_the_hash(), timeout=deadline)
            return collection.has_hash(said.stdout)

        done = headway.see_through(fetch)
        for tries_left in range(MOST_SETBACKS, -1, -1):
            if not collection.is_resumed or headway.see_through(is_sound):
                break
            if not tries_left:
                fix = "Check the device's storage, and that nothing writes in the job's folder once it has ended."
                raise JobError("incomplete-output", "the launch's files keep changing while they are collected", fix)
            collection.start_again()
            headway = Headway(self._mend)
            done = headway.see_through(fetch)
        with collection.open() as archive:
            unpack(archive, files.folder.parent, files.folder.name, collect, mask=self._state.mask)
        self._drop_collection()
        self._state.note_reading(files.text("sensors.log"))
        return replace(files, problems=tuple(map(self._state.mask.text, complaints(done)[:5])))

    @cached_property
    def _private_folder(self) -> tempfile.TemporaryDirectory[str]:
        """It is removed with this object."""
        return tempfile.TemporaryDirectory(prefix="orch-collecting-")

    def _drop_collection(self) -> None:
        if self._collection:
            self._collection.path.unlink(missing_ok=True)
            self._collection = None

    def _stage_and_wait_for(self, command: str, timeout: float, archive: Collection) -> Completed:
        if self._unstaged:
            # The shortcut is tried once. If the link dropped meanwhile, only a launch that began shows that it worked.
            began = Shortcut(f"{self._remove(self._replaces)}test -d {quote(self.path)}/{PRIVATE}/turn-1", b"")
            first = self._shortcut or began
            self._shortcut = None
            done = self._wait_for(f"{first.command} || exit {_NOT_STAGED}\n{command}", timeout, archive, first.stdin)
            if done.status != _NOT_STAGED:
                self._unstaged = None
                return done
            if first is began:  # It may yet begin, so the next try stops it and takes a new folder.
                raise LaunchLost("unreachable", "the link dropped while the job was staged", _CHECK_LINK)
            self._finish_staging()
        return self._wait_for(command, timeout, archive)

    def _wait_for(self, command: str, timeout: float, archive: Collection, *stdin: bytes) -> Completed:
        def receive(data: bytes) -> None:
            self._state.timing = False  # The launch is over, and its files may take long to arrive.
            archive.add(data)

        self._state.timing = True
        try:
            stall = self._stall + archive.size / SLOWEST_DISK_BYTES_PER_S  # The device reads what it need not send.
            deadline = timeout + stall + COLLECT_S
            return self._transport.run(command, stdin=stdin, stdout=receive, timeout=deadline, stall=stall)
        finally:
            self._state.timing = False

    def _path_of(self, name: str) -> str:
        return f"{self._workdir}/jobs/{name}"

    def _remove(self, names: list[str]) -> str:
        return removal(*map(self._path_of, names))

    def _in_job(self, command: str, *stdin: bytes) -> str:
        done = self._transport.run(f"cd {quote(self.path)} && {command}", stdin=stdin, timeout=self._command_s)
        return done.stdout.decode(errors="replace")

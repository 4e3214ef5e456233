"""One job's folder on a device: launching it, and bringing its files back."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from shlex import quote

from orchestrator.devices.artifacts import LaunchFiles, unpack
from orchestrator.devices.bundle.files import PRIVATE
from orchestrator.devices.remote.cache import Sealed
from orchestrator.devices.remote.collection import Collection
from orchestrator.devices.remote.device_state import DeviceState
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
from orchestrator.host.room import NO_ROOM, is_nearly_full, too_large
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
        self._sealed: Sealed | None = None
        self._reusable: set[str] = set()

    @property
    def sealed(self) -> Sealed | None:
        """What its seal on the device describes, once it has one that can be trusted."""
        return None if self._unstaged else self._sealed

    @property
    def names(self) -> list[str]:
        """Its own, and those of the released folders that its staging has yet to remove."""
        return [self.name, *self._replaces] if self._unstaged else [self.name]

    @property
    def removal(self) -> str:
        """Shell text that ends whatever still runs in the folder, and removes it."""
        return f"(cd {quote(self.path)} && {{ {_STOP}; sh {PRIVATE}/cache.sh trim; }}); {self._remove(self.names)}"

    def stage(
        self, sync: Sync, replaces: list[str], on_sent: Callable[[int, int], object], follows: Sealed | None
    ) -> None:
        """If it `follows` the same seal in the one folder that it replaces, staging waits for the first launch."""
        self._stall = sync.stall
        self._replaces = replaces
        self._sealed = sync.sealed
        self._reusable = sync.reusable
        if follows and follows == self._sealed:
            self._shortcut = sync.shortcut(self._path_of(replaces[0]))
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
            listing = self._unstaged()
            self._unstaged = None
            self._state.note_reading(listing)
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
            if error.errno not in NO_ROOM or is_nearly_full(artifacts):  # Then the job's files are not to blame.
                raise
        with suppress(OSError, JobError):  # The logs may still fit.
            self._launch_and_collect(number, timeout, files, ())
        raise too_large(f"the files of launch {number}", artifacts)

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
        if not (self._collection and self._collection.number == number):
            # The archive arrives with its secrets unmasked, so it must have no name in the store.
            is_named = not self._state.mask
            self._collection = Collection(files.folder.parent, number, collect, self._hasher, is_named=is_named)
        collection = self._collection
        enter = f"cd {quote(self.path)} 2>/dev/null || exit 76\n"
        run = f"{enter}sh {PRIVATE}/supervisor.sh run {number} {math.ceil(timeout)} || exit\n"

        def fetch(send: str) -> Completed:
            self._state.unattended = [self]
            done = self._stage_and_wait_for(run + send, timeout, collection)
            if done.status in _LOST:
                self._state.distrust_cache |= done.status == 76  # A crash can leave cached files unwritten.
                raise LaunchLost("unreachable", _LOST[done.status], _CHECK_LINK)
            self._state.unattended = []
            if not collection.is_resumed:  # Else the hash decides, which also covers a tail that cannot skip bytes.
                check_workdir(done, self._workdir)
            return done

        def ask(command: str) -> Completed:
            deadline = self._stall + collection.size / SLOWEST_DISK_BYTES_PER_S
            return self._transport.run(enter + command, timeout=deadline)

        done = collection.see_through(fetch, ask, self._mend)
        unpack(collection.rewound(), files.folder.parent, files.folder.name, collect, mask=self._state.mask)
        self._drop_collection()
        self._state.note_reading(files.text("sensors.log"))
        return replace(files, problems=tuple(map(self._state.mask.text, complaints(done)[:5])))

    def _drop_collection(self) -> None:
        if self._collection:
            self._collection.discard()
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
            self._state.altered_folders |= self._reusable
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

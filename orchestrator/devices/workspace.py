"""orch's folder on one device: staging a job there, launching it, and bringing its files back."""

from __future__ import annotations

import math
import re
import secrets
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from shlex import quote
from typing import IO

from orchestrator.devices.artifacts import OUT, LaunchFiles, unpack
from orchestrator.devices.bundle import Bundle
from orchestrator.devices.files import PRIVATE, Inline
from orchestrator.devices.lease import Lease
from orchestrator.devices.sensors import read_sensors
from orchestrator.devices.shell import quote_glob, script
from orchestrator.devices.sync import READ_SENSORS, Shortcut, Sync, SyncPolicy, check_workdir, complaints
from orchestrator.errors import LaunchLost
from orchestrator.results.types import Facts, Reading
from orchestrator.transports.base import Completed, Transport

COLLECT_S = 600
FRESH_S = 2  # for this long, the reading from the end of one launch serves for the start of the next

_SCRIPTS = ("cache.sh", "supervisor.sh", "sensors.sh", "clocks.sh")
_STOP = f"sh {PRIVATE}/supervisor.sh stop"
_CHECK_LINK = "Check the device's power and its link."
_NOT_STAGED = 77
_LOST = {
    75: "another run took the device while this one was out of touch",
    76: "the job vanished from the device, which may have rebooted",
}


class Workspace:
    def __init__(self, transport: Transport, facts: Facts, lease: Lease, policy: SyncPolicy) -> None:
        self._transport, self._facts, self._lease, self._policy = transport, facts, lease, policy
        self._stall = policy.stall
        self._distrust_cache = False
        self.job = ""  # the name of the current job's folder
        self._launching = False  # stays set if the link breaks, since the launch goes on
        self.timing = False  # while set, any other command would disturb a measurement
        self.reading = Reading()  # the latest, which comes with each stage and launch
        self._read_at = -math.inf
        self._listing = ""  # of the cache, as it was when it last held all that a job needed
        self._unstaged: Callable[[], str] | None = None  # set while the current job's folder may not exist yet
        self._shortcut: Shortcut | None = None
        self._previous = ""  # the job before, without whose folder the shortcut does not start
        self._stopped = ""  # the last job that was told to stop

    def stage(self, bundle: Bundle, on_sent: Callable[[int, int], object], *, check_space: bool = True) -> None:
        """Replace the previous job's folder with this bundle's. `on_sent` gets the bytes pushed, and those to push.

        If the job before had the same files, this is left to the first launch, which saves a round trip.
        """
        scripts = {name: script(name) for name in _SCRIPTS}
        scripts["launch.sh"] = bundle.launch_script(self._facts.os).encode(errors="surrogateescape")
        scripts["lease.sh"] = script("lease.sh") + f"lease={quote(self._lease.entry)}\n".encode()
        tree = {**bundle.files, **{f"{PRIVATE}/{name}": Inline(text) for name, text in scripts.items()}}
        policy = replace(self._policy, check_space=check_space, verify=self._policy.verify or self._distrust_cache)
        self._distrust_cache = False

        if self._launching:  # the job before lost its link, and nothing may run beside it
            self.stop()
        self._previous, self._launching = self.job, False
        self.job = f"{self._lease.name}.{secrets.token_hex(4)}"
        sync = Sync(self._transport, self._facts.workdir, self.path, tree, bundle.blobs, policy)
        self._stall = sync.stall
        fresh = time.monotonic() - self._read_at < FRESH_S
        follows = fresh and self._previous
        self._shortcut = sync.shortcut(self._path_of(self._previous), self._listing) if follows else None
        tidy = self._tidy(self._previous) + (self._tidy(self.job) if self._shortcut else "")
        self._unstaged = partial(sync.run, tidy, on_sent)
        if not self._shortcut:
            self._finish_staging()

    def _finish_staging(self) -> None:
        """The long way, which finds and sends whatever is missing."""
        if self._unstaged:
            self._shortcut, self._listing = None, ""
            self._listing, self._unstaged = self._unstaged(), None
            self._note_reading(self._listing)
            if self._stopped == self.job:  # the mark of that went with the shortcut's folder
                self.stop()

    def adopt(self, job: str) -> bool:
        """Take over a folder that a run staged before its host died. False if it is gone, or its job was stopped."""
        private = quote(f"{self._path_of(job)}/{PRIVATE}")
        tidy = self._tidy(self.job) if job != self.job else ""
        check = f"{tidy}test -d {private}/turn-1 && test ! -e {private}/stopped"
        found = self._transport.run(check, timeout=self._stall).status == 0
        self.job, self._launching, self._unstaged, self._shortcut = job, found, None, None
        return found

    def launch(self, number: int, timeout: float, artifacts: Path, collect: Sequence[str] = ()) -> LaunchFiles:
        """Run the staged job once. Its logs land in `artifacts/launch-NUMBER`, and what is collected beside that.

        It may be called again for the same number, after a dropped link or by another process: the job runs only once.
        """
        files = LaunchFiles(artifacts / f"launch-{number}")
        if files.is_complete:
            return files
        command = (
            f"cd {quote(self.path)} 2>/dev/null || exit 76\n"
            f"sh {PRIVATE}/supervisor.sh run {number} {math.ceil(timeout)} || exit\n"
            f"set -- {OUT}\n"
            f'for path in {" ".join(map(quote_glob, collect))}; do [ -e "$path" ] && set -- "$@" "$path"; done\n'
            'COPYFILE_DISABLE=1 tar -chf - "$@"; exit $(($? > 128 ? $? : 0))'  # one bad file must not cost the logs
        )
        with tempfile.TemporaryFile(dir=artifacts) as archive:
            self._launching = True
            done = self._stage_and_wait_for(command, timeout, archive)
            if done.status in _LOST:
                self._distrust_cache = self._distrust_cache or done.status == 76  # a crash can leave files unwritten
                raise LaunchLost("unreachable", _LOST[done.status], _CHECK_LINK)
            self._launching = False
            check_workdir(done, self._facts.workdir)
            archive.seek(0)
            unpack(archive, artifacts, files.folder.name)
        self._note_reading(files.text("sensors.log"))
        return replace(files, problems=tuple(complaints(done)[:5]))

    def read_sensors(self) -> Reading:
        self._finish_staging()
        self._note_reading(self._in_job(READ_SENSORS))
        return self.reading

    def diagnose(self, folder: Path) -> None:
        """Save the system's logs that are readable."""
        _, *parts = re.split(
            r"^==== (dmesg|logcat|tombstone)\.log\n", self._in_job("sh -s", script("diagnose.sh")), flags=re.MULTILINE
        )
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            if text.strip():
                (folder / f"{name}.log").write_text(text, encoding="utf-8")

    def stop(self) -> None:
        """End the running launch. May be called from another thread."""
        self._stopped = self.job
        if self._unstaged:  # its launch may be on the way, and must find this when it arrives
            private = f"{quote(self.path)}/{PRIVATE}"
            self._transport.run(f"mkdir -p {private} && : >{private}/stopped", timeout=self._policy.stall)
        if self.job:
            self._in_job(_STOP)

    def close(self) -> None:
        """End whatever still runs in the job's folder, remove that, and release the lease."""
        finish = f"(cd {quote(self.path)} && {{ {_STOP}; sh {PRIVATE}/cache.sh trim; }}); {self._tidy(self.job)}"
        self._lease.release(finish if self.job else "", self._policy.stall)
        self.job, self._launching = "", False

    def _stage_and_wait_for(self, command: str, timeout: float, archive: IO[bytes]) -> Completed:
        if self._unstaged:
            # The shortcut is tried once. If the link dropped meanwhile, only a launch that began shows that it worked.
            began = Shortcut(f"{self._tidy(self._previous)}test -d {quote(self.path)}/{PRIVATE}/turn-1", b"")
            first, self._shortcut = self._shortcut or began, None
            done = self._wait_for(f"{first.command} || exit {_NOT_STAGED}\n{command}", timeout, archive, first.stdin)
            if done.status != _NOT_STAGED:
                self._unstaged = None
                return done
            if first is began:  # it may yet begin, so the next try stops it and takes a new folder
                raise LaunchLost("unreachable", "the link dropped while the job was staged", _CHECK_LINK)
            self._finish_staging()
        return self._wait_for(command, timeout, archive)

    def _wait_for(self, command: str, timeout: float, archive: IO[bytes], *stdin: bytes) -> Completed:
        def receive(data: bytes) -> None:
            self.timing = False  # the launch is over, and its files may take long to arrive
            archive.write(data)

        self.timing = True
        try:
            deadline = timeout + self._stall + COLLECT_S
            return self._transport.run(command, stdin=stdin, stdout=receive, timeout=deadline, stall=self._stall)
        finally:
            self.timing = False

    @property
    def path(self) -> str:
        """The current job's folder on the device."""
        return self._path_of(self.job)

    def _path_of(self, job: str) -> str:
        return f"{self._facts.workdir}/jobs/{job}"

    def _tidy(self, job: str) -> str:
        return f"rm -rf {quote(self._path_of(job))}; " if job else ""

    def _in_job(self, command: str, *stdin: bytes) -> str:
        done = self._transport.run(f"cd {quote(self.path)} && {command}", stdin=stdin, timeout=self._policy.stall)
        return done.stdout.decode(errors="replace")

    def _note_reading(self, text: str) -> None:
        self.reading = (read_sensors(text) or [Reading()])[-1]
        self._read_at = time.monotonic()

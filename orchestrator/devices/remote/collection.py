"""Bringing a launch's files back as one archive, which is taken up at the byte where a dropped link left it."""

from __future__ import annotations

import errno
import hashlib
import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO

from orchestrator.devices.artifacts import OUT
from orchestrator.devices.bundle.files import PRIVATE
from orchestrator.devices.remote.headway import MOST_SETBACKS, Headway, Mend
from orchestrator.devices.shell import quote_glob
from orchestrator.devices.tools import HASHERS
from orchestrator.errors import JobError
from orchestrator.host.hashes import CHUNK
from orchestrator.host.room import SPARE_BYTES, free_bytes
from orchestrator.transports.base import Completed

Run = Callable[[str], Completed]

_NAMES_AT_ONCE = 200  # The shell copies all of a list to add one name to it, and a command line has a limit.
_LONGEST_SKIP = 1 << 30  # A 32-bit tail cannot count much further.


class Collection:
    """The archive waits on the artefacts' disk. If it `is_named` there, a resumed run can go on with it too."""

    def __init__(
        self, artifacts: Path, number: int, patterns: Sequence[str], hasher: str | None, *, is_named: bool
    ) -> None:
        self._path = artifacts / f".launch-{number}.part"
        self._file: IO[bytes] = self._path.open("a+b") if is_named else TemporaryFile("a+b", dir=artifacts)  # noqa: SIM115 (`discard` closes it)
        self.number = number
        self._patterns = patterns
        self._hasher = hasher
        self._token = secrets.token_hex(4)
        self._room = 0
        self.size = self._file.tell()
        self.is_resumed = False

    def see_through(self, fetch: Run, ask: Run, mend: Mend | None) -> Completed:
        """Both run shell text in the job's folder. `fetch` waits for the launch, and gives its output to `add`."""
        for _ in range(MOST_SETBACKS + 1):
            headway = Headway(mend)
            done = headway.see_through(partial(self._fetch_the_rest, fetch, headway))
            if not self.is_resumed or headway.see_through(partial(self._has_the_devices_hash, ask)):
                return done
            self._start_again()
        fix = "Check the device's storage, and that nothing writes in the job's folder once it has ended."
        raise JobError("incomplete-output", "the launch's files keep changing while they are collected", fix)

    def add(self, data: bytes) -> None:
        """Gives up once the archive could not be unpacked beside itself, so the disk never fills for other jobs."""
        if not self._room or self.size // CHUNK != (self.size + len(data)) // CHUNK:
            self._room = free_bytes(self._path.parent)
        if self.size + len(data) + SPARE_BYTES > self._room and self.size >= CHUNK:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._file.write(data)
        self._file.flush()
        self.size += len(data)

    def rewound(self) -> IO[bytes]:
        self._file.seek(0)
        return self._file

    def discard(self) -> None:
        with suppress(OSError):  # On a full disk, closing it fails to write its last bytes.
            self._file.close()
        self._path.unlink(missing_ok=True)

    def _fetch_the_rest(self, fetch: Run, headway: Headway) -> Completed:
        """What could not be checked by its hash is asked for again."""
        if not self._hasher:
            self._start_again()
        self.is_resumed = self.size > 0
        steps = [min(_LONGEST_SKIP, self.size - start) for start in range(0, self.size, _LONGEST_SKIP)]
        try:
            return fetch(self._pack() + "".join(f" | tail -c +{step + 1}" for step in steps))
        finally:
            if self.size and self._hasher:
                headway.note(self.size)

    def _has_the_devices_hash(self, ask: Run) -> bool:
        """The device finishes even if the link drops, and keeps the answer."""
        note = f"{PRIVATE}/turn-{self.number}/hash-{self._token}"
        work = f'trap "" HUP; hash=$( {self._pack()} | {self._hasher}); echo "$hash" >{note}; echo "$hash"'
        said = ask(f"if [ -s {note} ]; then cat {note}; else ({work}) 2>/dev/null; fi").stdout
        digest = hashlib.new(HASHERS[self._hasher or ""], usedforsecurity=False)
        file = self.rewound()
        while chunk := file.read(CHUNK):
            digest.update(chunk)
        return said.split()[:1] == [digest.hexdigest().encode()]

    def _start_again(self) -> None:
        self.rewound().truncate()
        self.size = 0
        self._token = secrets.token_hex(4)

    def _pack(self) -> str:
        """The same files always give the same bytes: one archive for each batch of names, the launch's logs first."""
        never = "./. | */.."
        if not any(PurePosixPath(pattern).is_relative_to(PRIVATE) for pattern in self._patterns):
            never += f" | ./{PRIVATE} | ./{PRIVATE}/*"  # No wildcard matches orch's own files.
        return (
            # One bad file must not cost the logs, so only a signal counts as tar's failure.
            '( pack() { COPYFILE_DISABLE=1 tar -chf - "$@"; ended=$?; [ $ended -le 128 ] || exit $ended; }\n'
            f"set -- {OUT}\n"
            f"for path in {' '.join(map(quote_glob, self._patterns))}; do\n"
            f'case $path in {never}) continue ;; esac; [ -e "$path" ] || continue\n'
            f'[ $# -lt {_NAMES_AT_ONCE} ] || {{ pack "$@"; set --; }}; set -- "$@" "$path"\n'
            'done; pack "$@" )'
        )

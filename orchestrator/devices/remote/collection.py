"""Bringing a launch's files back as one archive, which is taken up at the byte where a dropped link left it."""

from __future__ import annotations

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from orchestrator.devices.artifacts import OUT
from orchestrator.devices.bundle.files import PRIVATE
from orchestrator.devices.shell import quote_glob
from orchestrator.devices.tools import HASHERS
from orchestrator.host.hashes import CHUNK

_NAMES_AT_ONCE = 200  # The shell copies all of a list to add one name to it, and a command line has a limit.
_LONGEST_SKIP = 1 << 30  # A 32-bit tail cannot count much further.
_SPARE_BYTES = 1 << 20
_LITTLE_ROOM_BYTES = 100 << 20


class Collection:
    """The archive is kept among the artefacts until it is whole, so that a resumed run can go on with it too."""

    def __init__(self, artifacts: Path, number: int, patterns: Sequence[str], hasher: str | None) -> None:
        self.path = artifacts / f".launch-{number}.part"
        self._number = number
        self._patterns = patterns
        self._hasher = hasher
        self._token = secrets.token_hex(4)
        self._room = 0
        self.size = self.path.stat().st_size if self.path.exists() else 0
        self.is_resumed = False

    def ask_for_the_rest(self) -> str:
        """Shell text for the job's folder. What could not be checked by its hash is asked for again."""
        if not self._hasher:
            self.start_again()
        self.is_resumed = self.size > 0
        steps = [min(_LONGEST_SKIP, self.size - start) for start in range(0, self.size, _LONGEST_SKIP)]
        return self._pack() + "".join(f" | tail -c +{step + 1}" for step in steps)

    def add(self, data: bytes) -> None:
        """Gives up once the archive could not be unpacked beside itself, so the disk never fills for other jobs."""
        if not self._room or self.size // CHUNK != (self.size + len(data)) // CHUNK:
            disk = shutil.disk_usage(self.path.parent)
            self._room = disk.free if disk.total else 1 << 62  # Some file systems report a size of zero.
        if self.size + len(data) + _SPARE_BYTES > self._room and self.size >= CHUNK:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with self.path.open("ab") as file:
            file.write(data)
        self.size += len(data)

    def ask_for_the_hash(self) -> str:
        """Shell text for the job's folder. The device finishes even if the link drops, and keeps the answer."""
        note = f"{PRIVATE}/turn-{self._number}/hash-{self._token}"
        work = f'trap "" HUP; hash=$( {self._pack()} | {self._hasher}); echo "$hash" >{note}; echo "$hash"'
        return f"if [ -s {note} ]; then cat {note}; else ({work}) 2>/dev/null; fi"

    def has_hash(self, said: bytes) -> bool:
        digest = hashlib.new(HASHERS[self._hasher or ""], usedforsecurity=False)
        with self.open() as file:
            while chunk := file.read(CHUNK):
                digest.update(chunk)
        return said.split()[:1] == [digest.hexdigest().encode()]

    def open(self) -> IO[bytes]:
        self.path.touch()  # A broken tar may have sent nothing.
        return self.path.open("rb")

    def start_again(self) -> None:
        self.path.unlink(missing_ok=True)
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


def is_too_large(error: OSError, artifacts: Path) -> bool:
    """Whether a launch's files, now removed, were to blame. A disk that is nearly full without them is the host's."""
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return False
    disk = shutil.disk_usage(artifacts)
    return disk.free >= min(_LITTLE_ROOM_BYTES, disk.total / 4)

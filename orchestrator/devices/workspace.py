"""orch's folder on one device: staging a job there, launching it, and bringing its files back.

cache/SHA256     every file ever pushed, named by its content
incoming/        pushes in progress
jobs/NAME/       one job: links into the cache, and .orch/ with its scripts and logs
"""

from __future__ import annotations

import math
import secrets
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from shlex import quote

from orchestrator.devices import cache
from orchestrator.devices.artifacts import OUT, LaunchFiles, unpack
from orchestrator.devices.bundle import Bundle
from orchestrator.devices.files import PRIVATE, File, Inline
from orchestrator.devices.sensors import read_sensors
from orchestrator.devices.shell import quote_glob, script
from orchestrator.errors import JobError
from orchestrator.results.types import Facts, Reading
from orchestrator.transports.base import Completed, Transport

STALL_S = 60  # no healthy link or disk is silent for this long
SLOWEST_BYTES_PER_S = 20_000
SLOWEST_DISK_BYTES_PER_S = 2_000_000
COLLECT_S = 600

_SENSORS = f"sh {PRIVATE}/sensors.sh full"
_MAKE_ROOM = "Free some space on the device, or choose another 'workdir'."


class Workspace:
    def __init__(self, transport: Transport, facts: Facts, *, verify: bool = False) -> None:
        self.transport = transport
        self.facts = facts
        self._verify = verify
        self._folder = ""  # of the current job, as a shell word
        self.reading = Reading()  # the latest, which comes with each stage and launch
        self._launching = False
        self._stall: float = STALL_S

    def stage(
        self, bundle: Bundle, on_sent: Callable[[int, int], object], *, check_space: bool = True
    ) -> dict[str, str]:
        """Replace the previous job's folder with this bundle's, and return each file's hash.

        `on_sent` gets the bytes pushed so far and the bytes to push.
        """
        blobs = {name: cache.Blob.of(entry) for name, entry in bundle.files.items() if isinstance(entry, File)}
        scripts = {name: script(name) for name in ("cache.sh", "supervisor.sh", "sensors.sh", "clocks.sh")}
        scripts["launch.sh"] = bundle.launch_script(self.facts.os).encode(errors="surrogateescape")
        tree = {**bundle.files, **{f"{PRIVATE}/{name}": Inline(text) for name, text in scripts.items()}}
        # Hashing, copying and flushing files keep a device silent for a time that grows with their size.
        self._stall = STALL_S + sum(blob.size for blob in blobs.values()) / SLOWEST_DISK_BYTES_PER_S

        tidy = self._tidy()
        self._folder = quote(f"{self.facts.workdir}/jobs/{secrets.token_hex(6)}")
        create = f"{tidy}mkdir -p {self._folder} && cd {self._folder} && tar -xof - && sh {PRIVATE}/cache.sh list"
        listing = self._list_after(create, cache.pack_folder(tree, blobs), 0)
        if needed := cache.missing(blobs.values(), listing, hashed=self._verify):
            size, free = sum(blob.size for blob in needed), cache.free_bytes(listing)
            if check_space and free is not None and free < size:
                problem = f"the job needs {size / 1e6:,.1f} MB, and {self.facts.workdir} has {free / 1e6:,.1f} MB free"
                raise JobError("no-space", problem, _MAKE_ROOM)
            self._push(needed, blobs.values(), on_sent)
        return {name: blob.sha256 for name, blob in blobs.items()}

    def _push(
        self, needed: list[cache.Blob], wanted: Iterable[cache.Blob], on_sent: Callable[[int, int], object]
    ) -> None:
        sent, total = 0, sum(blob.size for blob in needed)

        def count(size: int) -> None:
            nonlocal sent
            sent += size
            on_sent(sent, total)

        receive = f"cd {self._folder} && sh {PRIVATE}/cache.sh receive"
        listing = self._list_after(receive, cache.pack_blobs(needed, count), total)
        if damaged := cache.missing(wanted, listing, hashed=self._verify):
            fix = "Check the device's storage, or choose another 'workdir'."
            raise JobError("bad-workdir", f"{damaged[0].source} did not arrive whole", fix)

    def _list_after(self, command: str, stream: Iterable[bytes], size: int) -> str:
        done = self.transport.run(
            f"{command}{' verify' if self._verify else ''} && {_SENSORS}",
            stdin=cache.in_chunks(stream),
            timeout=2 * self._stall + size / SLOWEST_BYTES_PER_S,
            stall=self._stall,
        )
        self._check(done)
        listing = done.stdout.decode(errors="replace")
        self._note_reading(listing)
        return listing

    def read_sensors(self) -> Reading:
        done = self.transport.run(f"cd {self._folder} && {_SENSORS}", timeout=STALL_S)
        self._note_reading(done.stdout.decode(errors="replace"))
        return self.reading

    def _note_reading(self, text: str) -> None:
        self.reading = (read_sensors(text) or [Reading()])[-1]

    def launch(self, number: int, timeout: float, artifacts: Path, collect: Sequence[str] = ()) -> LaunchFiles:
        """Run the staged job once. Its logs land in `artifacts/launch-NUMBER`, and what is collected beside that."""
        copy = f"sh {PRIVATE}/copy.sh && " if number == 1 else ""
        command = (
            f"cd {self._folder} && {copy}sh {PRIVATE}/supervisor.sh run {number} {math.ceil(timeout)} || exit\n"
            f"set -- {OUT}\n"
            f'for path in {" ".join(map(quote_glob, collect))}; do [ -e "$path" ] && set -- "$@" "$path"; done\n'
            'COPYFILE_DISABLE=1 tar -chf - "$@"; exit 0'  # one unreadable file must not cost the logs
        )
        with tempfile.TemporaryFile(dir=artifacts) as archive:
            self._launching = True
            deadline = timeout + self._stall + COLLECT_S
            done = self.transport.run(command, stdout=archive.write, timeout=deadline, stall=self._stall)
            self._launching = False
            self._check(done)
            archive.seek(0)
            unpack(archive, artifacts, f"launch-{number}")
        files = LaunchFiles(artifacts / f"launch-{number}", tuple(_complaints(done)[:5]))
        self._note_reading(files.text("sensors.log"))
        return files

    def stop(self) -> None:
        """End the running launch. May be called from another thread."""
        if self._folder:
            self.transport.run(f"cd {self._folder} && sh {PRIVATE}/supervisor.sh stop", timeout=10)

    def close(self) -> None:
        if self._folder:
            self.transport.run(self._tidy(), timeout=STALL_S)
            self._folder = ""

    def _tidy(self) -> str:
        """Removes the current job's folder. If the link broke during a launch, that may still be running."""
        stop = f"(cd {self._folder} && sh {PRIVATE}/supervisor.sh stop) 2>/dev/null; " if self._launching else ""
        self._launching = False
        return f"{stop}rm -rf {self._folder}; " if self._folder else ""

    def _check(self, done: Completed) -> None:
        if done.status == 0:
            return
        said = "; ".join(_complaints(done)[:3]) or f"status {done.status}"
        workdir = self.facts.workdir
        if any(sign in said.lower() for sign in ("no space left", "quota exceeded", "wrote only", "short write")):
            raise JobError("no-space", f"{workdir} is full: {said}", _MAKE_ROOM)
        fix = "Set the device's 'workdir' to a writable folder on a file system that has symbolic links."
        raise JobError("bad-workdir", f"cannot work in {workdir}: {said}", fix)


def _complaints(done: Completed) -> list[str]:
    """What a command said on stderr, less heartbeats and tar's remarks on a device's clock."""
    lines = done.stderr.decode(errors="replace").splitlines()
    return [line for line in lines if line.strip() and "in the future" not in line]

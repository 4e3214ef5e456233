"""The devices, files and stopwatch that every case uses."""

import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path

from tests.lab import network

ORCH = Path(sys.executable).with_name("orch")
STOPWATCH = [sys.executable, Path(__file__).with_name("stopwatch.py")]


@dataclass(frozen=True)
class Timing:
    seconds: float
    memory_mb: float


@dataclass(frozen=True)
class Board:
    """An ssh device, possibly behind a slow link."""

    name: str
    port: int
    home: Path
    entry: dict


def against(case, timings, targets):
    """A row for each peer among the timings."""
    ours = timings["orch"].seconds
    for peer, timing in timings.items():
        if peer != "orch":
            yield (
                f"{case}, against {peer}",
                f"{ours:.2f} s / {timing.seconds:.2f} s",
                ours / timing.seconds,
                targets.get(peer),
            )


class Rig:
    def __init__(self, lab, folder, rounds, few, ansible, environments):
        self.lab, self.folder, self.ansible = lab, folder, ansible
        self.environments = environments
        self.rounds, self.few = rounds, few  # `few` is for the slow cases
        self.cleanup = contextlib.ExitStack()
        self._boards = []
        os.environ.update(ORCH_CACHE=str(folder / "cache"), ORCH_STORE=str(folder / "store"), HOME=str(folder))

    def boards(self, count):
        while len(self._boards) < count:
            device = self.lab.start("openssh")
            self._boards.append(Board(f"board{len(self._boards)}", device.port, device.home, device.entry))
        return self._boards[:count]

    def behind_slow_link(self, board, milliseconds):
        port = 30000 + milliseconds
        if not network.is_listening(port):
            argv = [sys.executable, Path(__file__).with_name("slow_link.py"), port, board.port, milliseconds]
            proxy = subprocess.Popen(list(map(str, argv)))
            self.cleanup.callback(proxy.kill)
            while not network.is_listening(port):
                time.sleep(0.05)
        known = self.folder / f"known_hosts_{port}"
        known.write_text(Path(board.entry["known_hosts"]).read_text().replace(str(board.port), str(port), 1))
        entry = {**board.entry, "url": f"ssh://lab@127.0.0.1:{port}", "known_hosts": str(known)}
        return Board(board.name, port, board.home, entry)

    def bundle(self, large=10, small=200, megabytes=100, seconds=1):
        """Large files that do not compress, small ones of 4 kB, and a script that waits and writes a file."""
        folder = self.folder / f"bundle-{large}-{small}-{megabytes}-{seconds}" / "bundle"
        if not folder.exists():
            folder.mkdir(parents=True)
            data = random.Random(0)
            for number in range(large):
                (folder / f"large{number}.bin").write_bytes(data.randbytes(megabytes * 10**6 // large))
            for number in range(small):
                (folder / f"small{number}.bin").write_bytes(data.randbytes(4096))
            (folder / "run.sh").write_text(f"sleep {seconds}\necho done >out.txt\n")
        return folder

    def compressible_bundle(self):
        """Real machine code, as in a runtime: the first 100 MB of the libraries in this Python environment."""
        folder = self.bundle(large=0, small=0, megabytes=0)
        left = 100 * 10**6
        for number, library in enumerate(sorted(Path(sysconfig.get_path("platlib")).rglob("*.so*"))):
            if left and library.is_file() and not library.is_symlink():
                with library.open("rb") as file:
                    left -= (folder / f"library{number}.so").write_bytes(file.read(left))
        assert not left, "this environment has less than 100 MB of libraries"
        return folder

    def orch_run(self, entries, bundle, jobs=1, *, changing=False):
        """The shell command that runs `jobs` jobs on each device, each with its own option or, if `changing`, file."""
        job = {"files": [str(bundle)], "command": "sh bundle/run.sh", "collect": ["out.txt"]}
        book = {"job": {**job, "matrix": {"n": [*range(jobs)]}}}
        if changing:
            for number in range(jobs):
                (self.folder / f"extra{number}").write_text(str(number))
            book = {f"job{number}": {**job, "files": [str(bundle), f"extra{number}"]} for number in range(jobs)}
        return self.orch_jobs(entries, book)

    def orch_jobs(self, entries, book):
        name = self.folder / f"plan{len(list(self.folder.glob('plan*')))}"
        name.with_suffix(".lab").write_text(json.dumps({"devices": entries}, default=str))
        name.with_suffix(".book").write_text(json.dumps({"jobs": book}))
        return f"{ORCH} run {name}.book --inventory {name}.lab"

    def wipe(self, boards):
        """Makes the next run cold: nothing on the devices, and nothing remembered on the host."""
        places = [board.home / name for board in boards for name in (".orch", "work", ".ansible")]
        for place in [*places, self.folder / "cache", self.folder / "store"]:
            shutil.rmtree(place, ignore_errors=True)

    def time(self, command):
        """A whole process, start-up included. It must succeed."""
        with open(self.folder / "log", "w+") as log:
            done = subprocess.run([*STOPWATCH, command], cwd=self.folder, stdout=subprocess.PIPE, stderr=log)
            if done.returncode:
                log.seek(0)
                sys.exit(f"{command[:200]} failed:\n{log.read()[-2000:]}")
        return Timing(*map(float, done.stdout.split()))

    def race(self, commands, before=None, rounds=None):
        """Each command's median, from rounds in which they take turns. Without `before`, an untimed run warms each."""
        timings = {name: [] for name in commands}
        for command in [] if before else commands.values():
            self.time(command)
        for _ in range(rounds or self.rounds):
            for name, command in commands.items():
                if before:
                    before()
                timings[name].append(self.time(command))
        return {
            name: Timing(statistics.median(one.seconds for one in each), max(one.memory_mb for one in each))
            for name, each in timings.items()
        }

"""Runs commands on old adb devices, whose only shell is a terminal that alters bytes and reports no status.

The command and its streams travel as files instead. So output arrives only after the command ends. A long stdin goes
in pieces while it runs, since adbd deletes a file whose transfer is cut.
"""

from __future__ import annotations

import os
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from shlex import quote

from orchestrator.errors import DeviceError
from orchestrator.host import processes
from orchestrator.transports.adb import sync
from orchestrator.transports.adb.conversation import Conversation
from orchestrator.transports.adb.phone import Phone
from orchestrator.transports.adb.shell import AdbTransport
from orchestrator.transports.operation import Operation, unreachable
from orchestrator.transports.streams import CHUNK, Streams
from orchestrator.transports.terminal import Terminal

_CLEAN_UP_TIMEOUT = 5.0
_ANSWER = re.compile(r"<orch:(.*):orch>")
# The terminal hangs up when the shell exits, which would kill a child that has not reached its setsid() yet.
_RUN = """trap '' HUP; {feed}sh "$f.sh" {stdin} >"$f.out" 2>"$f.err"; a=$?
for s in out err; do [ -s "$f.$s" ] && a="$a $s"; done"""
# The terminal is told each piece's number once that has arrived. Nothing is passed on after a piece that is missing.
_FEED = """while read -r n && [ "$n" != end ]; do cat "$f.in$n" || exec >/dev/null; rm -f "$f.in$n"; done 2>&- | """
_PIECE_BYTES = 256 << 10
# For each device, these are the files that a lost link kept this process from removing.
_LEFT_BEHIND: defaultdict[str, set[str]] = defaultdict(set)


class SpoolingTransport(AdbTransport):
    is_live = False

    def __init__(self, peer: str, phone: Phone, scratch: str, operation: Operation) -> None:
        super().__init__(peer, phone)
        # A file is named after its machine and process, so those of a killed orch go when that machine next connects.
        self._prefix = f"orch-{processes.machine()[:10]}"
        # Another machine's go after a day or two, since it may be using newer ones.
        ours = f'-name "orch-{"[0-9a-f]" * 16}.*" -mtime +1'
        tidy = f"find . {ours} -exec rm -f {{}} + 2>/dev/null"
        # adbd lets everyone read a pushed file, whatever its mode, and these may hold a job's secrets.
        prepare = f'mkdir -p "$d" && cd "$d" && chmod 700 . && a=$PWD && echo {self._prefix}* && {tidy}'
        self._folder, said = self._ask(f"d={scratch}/spool; {prepare}", operation)
        if not self._folder:
            raise unreachable(f"cannot make a folder on {peer}: {said}", "Set 'workdir' to a writable folder.")
        self._left_behind = _LEFT_BEHIND[f"{peer} {phone.server.place}"]
        pids = set(re.findall(rf"{self._prefix}([0-9a-f]{{6}})\.", said))
        orphans = {f"{self._folder}/{self._prefix}{pid}" for pid in pids if not processes.exists(int(pid, 16))}
        for stem in self._left_behind | orphans:
            self._remove(stem, operation)

    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        stem = f"{self._folder}/{self._prefix}{os.getpid():06x}.{secrets.token_hex(8)}"
        try:
            chunks = streams.stdin()
            first = _piece_of(chunks)
            is_long = sum(map(len, first)) >= _PIECE_BYTES
            self._upload(stem, command, [] if is_long else first, operation)
            if streams.caller_error:
                return 1  # This status is never seen, since the caller gets its own error.
            stdin = "" if is_long else '<"$f.in"' if first else "</dev/null"
            run = _RUN.format(feed=_FEED if is_long else "", stdin=stdin)
            feed = partial(self._feed, stem, chain(first, chunks), operation) if is_long else None
            status, *written = self._ask(f"f={quote(stem)}; {run}", operation, feed)[0].split()
            if written:
                with self._phone.open("sync:", operation) as files:
                    for name in written:
                        sync.pull(files, f"{stem}.{name}", streams.stdout if name == "out" else streams.stderr)
            return int(status)
        finally:
            # The clean-up has an operation of its own, so that it also runs after a failure.
            clean_up = Operation(self.peer, _CLEAN_UP_TIMEOUT)
            self._left_behind.add(stem)
            with suppress(DeviceError):
                clean_up.run(lambda: self._remove(stem, clean_up))

    def _terminal(self, command: str, operation: Operation) -> Terminal:
        """The old protocol is a terminal already, of a fixed size."""
        shell = self._phone.open(f"shell:{command}", operation)
        return Terminal(lambda: shell.recv(4096), shell.write, lambda _columns, _rows: None, shell.close)

    def _upload(self, stem: str, command: str, stdin: list[bytes], operation: Operation) -> None:
        with self._phone.open("sync:", operation) as files:
            sync.push(files, f"{stem}.sh", [f"{command}\n".encode()])
            if stdin:
                sync.push(files, f"{stem}.in", stdin)

    def _feed(self, stem: str, chunks: Iterator[bytes], operation: Operation, shell: Conversation) -> None:
        with self._phone.open("sync:", operation) as files:
            for number, piece in enumerate(iter(partial(_piece_of, chunks), [])):
                sync.push(files, f"{stem}.in{number}", piece)
                shell.write(f"{number}\n".encode())
        shell.write(b"end\n")

    def _remove(self, stem: str, operation: Operation) -> None:
        self._ask(f"rm -f {quote(stem)}.*", operation)
        self._left_behind.discard(stem)

    def _ask(
        self, script: str, operation: Operation, feed: Callable[[Conversation], None] | None = None
    ) -> tuple[str, str]:
        """Run a short script on the terminal. Returns the value that it left in `a`, and what it printed."""
        said = b""
        with self._phone.open(f'shell:a=; {script}; echo "<orch:$a:orch>"', operation) as shell:
            if feed:
                feed(shell)
            shell.conn.settimeout(operation.stall and operation.stall / 3)
            while not (answer := _ANSWER.search(said.decode(errors="replace"))):
                try:
                    data = shell.conn.recv(CHUNK)
                except TimeoutError:
                    # No output can move while the command runs, so a device that still answers has not stalled.
                    self._phone.open("sync:", operation).close()
                else:
                    if not data:
                        raise EOFError
                    said = said[-CHUNK:] + data
                operation.moved()
        return answer[1], answer.string[: answer.start()].strip()


def _piece_of(chunks: Iterator[bytes]) -> list[bytes]:
    piece: list[bytes] = []
    size = 0
    while size < _PIECE_BYTES and (chunk := next(chunks, b"")):
        piece.append(chunk)
        size += len(chunk)
    return piece

"""Runs commands on old adb devices, whose only shell is a terminal that alters bytes and reports no status.

The command and its streams travel as files instead. So stdin is sent in full before the command starts, and output
arrives after it ends.
"""

from __future__ import annotations

import re
import secrets
from contextlib import suppress
from itertools import chain
from shlex import quote

from orchestrator.errors import DeviceError
from orchestrator.transports.adb import sync
from orchestrator.transports.adb.phone import Phone
from orchestrator.transports.adb.shell import AdbTransport
from orchestrator.transports.operation import Operation, unreachable
from orchestrator.transports.streams import CHUNK, Streams
from orchestrator.transports.terminal import Terminal

_CLEAN_UP_TIMEOUT = 5.0
_ANSWER = re.compile(r"<orch:(.*):orch>")
# The terminal hangs up when the shell exits, which would kill a child that has not reached its setsid() yet.
_RUN = """trap '' HUP; sh "$f.sh" <{stdin} >"$f.out" 2>"$f.err"; a=$?
for s in out err; do [ -s "$f.$s" ] && a="$a $s"; done"""


class SpoolingTransport(AdbTransport):
    def __init__(self, peer: str, phone: Phone, scratch: str, operation: Operation) -> None:
        super().__init__(peer, phone)
        # Files that a lost link left behind go after a day or two, since another orch may be using newer ones.
        ours = f'-name "orch-{"[0-9a-f]" * 16}.*" -mtime +1'
        tidy = f"find . {ours} -exec rm -f {{}} + 2>/dev/null"
        # adbd lets everyone read a pushed file, whatever its mode, and these may hold a job's secrets.
        prepare = f'mkdir -p "$d" && cd "$d" && chmod 700 . && a=$PWD && {tidy}'
        self._folder, said = self._ask(f"d={scratch}/spool; {prepare}", operation)
        if not self._folder:
            raise unreachable(f"cannot make a folder on {peer}: {said}", "Set 'workdir' to a writable folder.")

    def execute(self, command: str, streams: Streams, operation: Operation) -> int:
        stem = f"{self._folder}/orch-{secrets.token_hex(8)}"
        try:
            has_stdin = self._upload(stem, command, streams, operation)
            if streams.caller_error:
                return 1  # This status is never seen, since the caller gets its own error.
            run = _RUN.format(stdin='"$f.in"' if has_stdin else "/dev/null")
            status, *written = self._ask(f"f={quote(stem)}; {run}", operation)[0].split()
            if written:
                with self._phone.open("sync:", operation) as files:
                    for name in written:
                        sync.pull(files, f"{stem}.{name}", streams.stdout if name == "out" else streams.stderr)
            return int(status)
        finally:
            # The clean-up has an operation of its own, so that it also runs after a failure.
            clean_up = Operation(self.peer, _CLEAN_UP_TIMEOUT)
            with suppress(DeviceError):
                clean_up.run(lambda: self._ask(f"rm -f {quote(stem)}.*", clean_up))

    def _terminal(self, command: str, operation: Operation) -> Terminal:
        """The old protocol is a terminal already, of a fixed size."""
        shell = self._phone.open(f"shell:{command}", operation)
        return Terminal(lambda: shell.recv(4096), shell.write, lambda _columns, _rows: None, shell.close)

    def _upload(self, stem: str, command: str, streams: Streams, operation: Operation) -> bool:
        """Send the command, and stdin if there is any."""
        chunks = streams.stdin()
        with self._phone.open("sync:", operation) as files:
            sync.push(files, f"{stem}.sh", [f"{command}\n".encode()])
            if first := next(chunks, b""):
                sync.push(files, f"{stem}.in", chain([first], chunks))
        return bool(first)

    def _ask(self, script: str, operation: Operation) -> tuple[str, str]:
        """Run a short script on the terminal. Returns the value that it left in `a`, and what it printed."""
        said = b""
        with self._phone.open(f'shell:a=; {script}; echo "<orch:$a:orch>"', operation) as shell:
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

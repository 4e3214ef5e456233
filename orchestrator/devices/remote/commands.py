"""Running a user's command line on a device, as that user or through sudo."""

from __future__ import annotations

import os
import re
import secrets
import shlex
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial

from orchestrator.devices.remote.link import Link
from orchestrator.devices.shell import script
from orchestrator.errors import JobError
from orchestrator.host.threads import in_threads
from orchestrator.spec.inventory import DeviceSpec
from orchestrator.transports.base import Completed

_STOP_S = 10
_POLL_S = 0.1
_AS_ROOT = "orch runs as root"
_NOT_FOUND = 127
_CALLS_SUDO = re.compile(r"(^|[;&|(){`!\n])\s*((if|then|elif|else|while|until|do|eval|\w+=\S*)\s+)*sudo(\s|$)")
# This runs the script $1, with the argument $2, as the marked leader of a new process group, as the supervisor does.
# Its own stderr is set aside, since it would announce the leader's death.
_IN_A_GROUP = """exec 3>&2 2>/dev/null
setsid sh -c "exit 7" </dev/null >/dev/null 3>&-
if [ $? = 7 ]; then detach=setsid; else detach=; set -m; fi
ORCH_COMMAND={mark} $detach sh -c "$1" sh "$2"
exit $?"""
# The subshell keeps the leader and its mark alive if the line calls exec, and contains any syntax error.
_EVALUATE = 'exec </dev/null 2>&3 3>&-; (eval "shift; $1"); exit $?'
# The groups are remembered between the signals, since the first may end the only process that has the mark.
_KILL = """pids=
for path in $(grep -l ORCH_COMMAND={mark} /proc/[0-9]*/environ); do
    path=${{path#/proc/}}
    pids="$pids ${{path%/environ}}"
done
send() {{ left=; for pid in $pids; do kill -$1 "-$pid" || kill -$1 "$pid" && left="$left $pid"; done; pids=$left; }}
send TERM
for _ in 1 2; do send 0; [ -z "$pids" ] || sleep 1; done
send KILL"""


class Stopped(JobError):
    """A command was cut short. It has what the command had printed until then."""

    def __init__(self, code: str, message: str, stdout: bytes, stderr: bytes) -> None:
        super().__init__(code, message)
        self.stdout, self.stderr = stdout, stderr


def sudo_password(spec: DeviceSpec, *, required: bool = True) -> str | None:
    """None if the device gets none. Old adb carries stdin in a file on the device, so adb never carries a password."""
    name = spec.sudo_password_env
    if name is None or spec.url.scheme == "adb" or not (required or name in os.environ):
        return None
    if name not in os.environ:
        where = f"for the worker '{spec.worker}'" if spec.worker else "before you start orch"
        raise JobError("unauthorized", f"{name}, which 'sudo_password_env' names, is not set", f"Export it {where}.")
    if "\n" in os.environ[name]:
        raise JobError("unauthorized", f"sudo's password in {name} has a line break", "Export it without one.")
    return os.environ[name]


class Commands:
    """The password travels only on stdin, and only with a command that needs it."""

    def __init__(self, link: Link, spec: DeviceSpec, *, is_root: bool) -> None:
        self._link, self._spec, self._is_root = link, spec, is_root

    @property
    def has_sudo_password(self) -> bool:
        """Whether the inventory names one, and this login has a use for it."""
        return self._spec.sudo_password_env is not None and self._spec.url.scheme != "adb" and not self._is_root

    def password_for(self, line: str) -> str | None:
        """A line that only mentions sudo gets the password if there is one, but does not fail for the lack of it."""
        if not self.has_sudo_password or not re.search(r"\bsudo\b", line):
            return None
        return sudo_password(self._spec, required=bool(_CALLS_SUDO.search(line)))

    def run(
        self, line: str, timeout: float, *, as_root: bool = False, cancelled: threading.Event | None = None
    ) -> Completed:
        """A command that overruns is ended on the device, and raises `Stopped`. So is one that is `cancelled`."""
        mark = secrets.token_hex(8)
        stdout = bytearray()
        password = None if as_root else self.password_for(line)
        start = self._as_root if as_root else partial(self._as_user, password=password)
        # The link's own deadline comes later, so that a slow command is not taken for a lost device.
        (running,) = in_threads([partial(start, line, timeout + 3 * _STOP_S, mark, stdout)])
        stop = partial(self._stop, running, mark, as_root=as_root or password is not None)
        deadline = time.monotonic() + timeout
        try:
            while not wait([running], _POLL_S).done:
                if (is_late := time.monotonic() >= deadline) or (cancelled and cancelled.is_set()):
                    break
            else:
                return replace(running.result(), stdout=bytes(stdout))
        except KeyboardInterrupt:
            stop()
            raise
        has_ended = stop()
        problem = f"the command was stopped after {timeout:g} s" if is_late else "the command was stopped"
        if not has_ended:
            problem += ", but a process that it started may still be running"
        stderr = running.result().stderr if has_ended and not running.exception() else b""
        raise Stopped("timeout" if is_late else "interrupted", problem, bytes(stdout), stderr)

    def _as_user(
        self, line: str, timeout: float, mark: str, stdout: bytearray, password: str | None = None
    ) -> Completed:
        prelude = "" if password is None else script("sudo.sh").decode()
        command = _in_a_group(prelude, line, mark)
        stdin = _typed(None if password is None else shlex.quote(password))
        return self._link.run(command, stdin=stdin, stdout=stdout.extend, timeout=timeout, is_job=True)

    def _as_root(self, line: str, timeout: float, mark: str, stdout: bytearray) -> Completed:
        if self._is_root:
            return self._as_user(line, timeout, mark, stdout)
        password = sudo_password(self._spec)
        flags = "-n" if password is None else "-S -p ''"
        greeting = f"{_AS_ROOT}\n".encode()
        before = bytearray()

        def receive(data: bytes) -> None:
            if not before.endswith(greeting):
                head, found, data = (bytes(before) + data).partition(greeting)
                before[:] = head + found
            stdout.extend(data)

        # If sudo does not ask, the password is still on stdin, which is closed before the line runs.
        command = f"sudo {flags} " + _in_a_group(f"echo {_AS_ROOT}; ", line, mark)
        done = self._link.run(command, stdin=_typed(password), stdout=receive, timeout=timeout, is_job=True)
        if not before.endswith(greeting):
            raise self._refusal(done)
        return done

    def _refusal(self, done: Completed) -> JobError:
        if done.status == _NOT_FOUND:
            return JobError("unauthorized", "the device has no sudo", "Run `adb root`, or log in as root.")
        if self.has_sudo_password:
            fix = f"Check the password in {self._spec.sudo_password_env}, and that sudo lets this user run sh."
        elif self._spec.url.scheme == "adb":
            fix = "Run `adb root`: orch sends no password over adb."
        else:
            fix = "Put its password in a variable, and name that in the device's 'sudo_password_env'."
        said = " ".join(done.stderr.decode(errors="replace").split())[-300:]
        return JobError("unauthorized", f"sudo refused: {said or f'status {done.status}'}", fix)

    def _stop(self, running: Future[Completed], mark: str, *, as_root: bool) -> bool:
        """Whether it ended. Its groups are found by their leaders' mark, and the first try may come before they exist.

        Root goes first, since the user could end a leader and so lose the way to root's processes in its group.
        """
        for _ in range(3):
            for start in (self._as_root, self._as_user) if as_root else (self._as_user,):
                with suppress(JobError):  # If sudo refuses or the link is lost, nothing more can be done.
                    start(_KILL.format(mark=mark), _STOP_S, "", bytearray())
            if wait([running], 2).done:
                return True
        return False


def _in_a_group(prelude: str, line: str, mark: str) -> str:
    return shlex.join(["sh", "-c", _IN_A_GROUP.format(mark=mark), "sh", prelude + _EVALUATE, line])


def _typed(password: str | None) -> list[bytes]:
    return [] if password is None else [os.fsencode(password) + b"\n"]

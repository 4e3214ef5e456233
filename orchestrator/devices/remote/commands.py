"""Running a user's command line on a device, as that user or through sudo."""

from __future__ import annotations

import os
import re
import secrets
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from shlex import quote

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
_KILL = (
    "for path in $(grep -l ORCH_COMMAND={mark} /proc/[0-9]*/environ 2>/dev/null); do "
    'path=${{path#/proc/}}; kill -{signal} "${{path%/environ}}"; done'
)


def sudo_password(spec: DeviceSpec) -> str | None:
    """None if the device gets none. Old adb carries stdin in a file on the device, so adb never carries a password."""
    name = spec.sudo_password_env
    if name is None or spec.url.scheme == "adb":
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
        return sudo_password(self._spec) if self.has_sudo_password and re.search(r"\bsudo\b", line) else None

    def run(
        self, line: str, timeout: float, *, as_root: bool = False, cancelled: threading.Event | None = None
    ) -> Completed:
        """A command that overruns is ended on the device, and raises `JobError`. So is one that is `cancelled`."""
        mark = secrets.token_hex(8)
        password = None if as_root else self.password_for(line)
        start = self._as_root if as_root else partial(self._as_user, password=password)
        # The link's own deadline comes later, so that a slow command is not taken for a lost device.
        (running,) = in_threads([partial(start, line, timeout + 3 * _STOP_S, mark)])
        deadline = time.monotonic() + timeout
        try:
            while not wait([running], _POLL_S).done:
                if time.monotonic() >= deadline:
                    raise JobError("timeout", f"the command was stopped after {timeout:g} s")
                if cancelled and cancelled.is_set():
                    raise JobError("interrupted", "the command was stopped")
        except (JobError, KeyboardInterrupt):
            self._stop(running, mark, as_root=as_root or password is not None)
            raise
        return running.result()

    def _as_user(self, line: str, timeout: float, mark: str, password: str | None = None) -> Completed:
        """The line is evaluated on its own, so that no syntax error in it can reach the text around it."""
        prelude = "" if password is None else script("sudo.sh").decode()
        text = f"{prelude}exec </dev/null\neval {quote(' ' + line)}"
        command = f"ORCH_COMMAND={mark} sh -c {quote(text)}"
        return self._link.run(command, stdin=_typed(password), timeout=timeout, is_job=True)

    def _as_root(self, line: str, timeout: float, mark: str) -> Completed:
        if self._is_root:
            return self._as_user(line, timeout, mark)
        password = sudo_password(self._spec)
        # If sudo does not ask, the password is still on stdin, where the line must not find it.
        text = f"exec </dev/null; echo {_AS_ROOT}; export ORCH_COMMAND={mark}; eval {quote(' ' + line)}"
        flags = "-n" if password is None else "-S -p ''"
        done = self._link.run(f"sudo {flags} sh -c {quote(text)}", stdin=_typed(password), timeout=timeout, is_job=True)
        _, began, stdout = done.stdout.partition(f"{_AS_ROOT}\n".encode())
        if not began:
            raise self._refusal(done)
        return replace(done, stdout=stdout)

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

    def _stop(self, running: Future[Completed], mark: str, *, as_root: bool) -> None:
        """Its processes are found by the mark in their environment. The first signal may come before they exist."""
        for signal in ("TERM", "TERM", "KILL"):
            kill = _KILL.format(mark=mark, signal=signal)
            with suppress(JobError):  # If sudo refuses or the link is lost, nothing more can be done.
                self._as_user(kill, _STOP_S, mark="")
                if as_root:
                    self._as_root(kill, _STOP_S, mark="")
            if wait([running], 2).done:
                return


def _typed(password: str | None) -> list[bytes]:
    return [] if password is None else [os.fsencode(password) + b"\n"]

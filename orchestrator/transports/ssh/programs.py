"""Runs the programs that reading a config takes: ssh itself, or the command of a `Match exec`."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from contextlib import suppress

from orchestrator.transports.ssh.config_file import ConfigError

_TIMEOUT = 15.0  # It is shorter than a connection's deadline, so that the config is blamed and not the device.


def run(argv: list[str], name: str) -> subprocess.CompletedProcess[str]:
    """The output goes to files, because a `Match exec` may leave a process behind that would hold a pipe open."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            child = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except OSError as error:
            raise ConfigError(f"{argv[0]} cannot be run: {error.strerror}", "Repair or remove it.") from error
        try:
            status = child.wait(_TIMEOUT)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            fix = "Look for a `Match exec` or a `CanonicalizeHostname` that hangs."
            raise ConfigError(f"{name} did not end within {_TIMEOUT:g} s", fix) from None
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(argv, status, os.fsdecode(stdout.read()), os.fsdecode(stderr.read()))

"""A running lab device: how to reach it, where its files are, and the ways to make it misbehave."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.lab import links
from tests.lab.sandbox import Sandbox


@dataclass
class LabDevice:
    kind: str
    port: int
    url: str
    entry: dict  # the device as an inventory lists it
    home: Path  # its writable storage, seen from the host
    sys: Path  # its /sys, seen from the host, where a test may edit it
    sandbox: Sandbox
    after_stop: Callable[[], object] = lambda: None

    def stop(self):
        """Pull the plug. The files in `home` stay."""
        if self.sandbox.running:
            self.sandbox.stop()
            self.after_stop()

    def reboot(self):
        """Also starts a device that was stopped. Nobody tells the adb server."""
        self.sandbox = self.sandbox.restarted()

    def freeze(self):
        """Stop answering while every connection stays open. Jobs that have started run on."""
        self.sandbox.signal_daemon(signal.SIGSTOP)

    def thaw(self):
        self.sandbox.signal_daemon(signal.SIGCONT)

    def cut_links(self):
        """Drop the open connections, and leave the daemon and detached jobs running."""
        for pid in self.sandbox.daemon_pids():
            links.cut(pid, self.port)

    def processes(self):
        """The command line of everything that runs on the device, the daemon included."""
        return list(self.sandbox.processes().values())

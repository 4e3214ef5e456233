"""One daemon under bubblewrap, with its own files and process table. It dies with the thread that started it."""

import contextlib
import errno
import json
import os
import select
import signal
import socket
import struct
import subprocess
import time
from functools import partial
from pathlib import Path

from tests.lab import network
from tests.lab.host import put

USER_ID = 2000  # Android's `shell` user
START_TIMEOUT_S = 20


def no_vsock_filter():
    """A seccomp program that fails socket(AF_VSOCK): adbd listens there too, and no network namespace covers it."""
    load, jump_if_equal, finish = 0x20, 0x15, 0x06
    syscall_number, first_argument = 0, 16  # offsets in struct seccomp_data
    fail_with, allow = 0x0005_0000, 0x7FFF_0000
    sys_socket = 41

    def step(operation, operand, otherwise_skip=0):
        return struct.pack("=HBBI", operation, 0, otherwise_skip, operand)

    return (
        step(load, syscall_number)
        + step(jump_if_equal, sys_socket, otherwise_skip=3)
        + step(load, first_argument)
        + step(jump_if_equal, socket.AF_VSOCK, otherwise_skip=1)
        + step(finish, fail_with | errno.EAFNOSUPPORT)
        + step(finish, allow)
    )


class Sandbox:
    def __init__(self, packages, folder, *, port, command, mounts, env, launcher=()):
        """Start `command` and wait until it listens on `port`. `mounts` are bubblewrap options, in order."""
        if not network.is_confined():
            raise RuntimeError("adbd has no authentication: daemons start only in the lab's private network")
        if network.is_listening(port):
            raise RuntimeError(f"port {port} is already in use")
        self._again = partial(
            Sandbox, packages, folder, port=port, command=command, mounts=mounts, env=env, launcher=launcher
        )
        self.log = folder / "daemon.log"
        self._daemon_name = Path(command[0]).name
        self._info = folder / "sandbox.json"
        seccomp = put(folder / "seccomp.bpf", no_vsock_filter())
        with self.log.open("wb") as log, seccomp.open("rb") as rules, self._info.open("wb") as info:
            options = [
                ("--unshare-user", "--uid", USER_ID, "--gid", USER_ID, "--cap-drop", "ALL"),
                ("--unshare-pid", "--die-with-parent", "--new-session"),
                ("--seccomp", rules.fileno(), "--info-fd", info.fileno()),
                ("--chdir", "/", "--clearenv"),
                *(("--setenv", name, value) for name, value in env.items()),
                *mounts,
            ]
            argv = [
                *launcher,
                packages.program("bwrap"),
                *(word for option in options for word in option),
                "--",
                *command,
            ]
            self._bwrap = subprocess.Popen(
                [str(word) for word in argv],
                env=packages.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(rules.fileno(), info.fileno()),
            )
        self._wait_for(port)
        self._init = json.loads(self._info.read_text())["child-pid"]
        self._namespace = os.readlink(f"/proc/{self._init}/ns/pid")

    def _wait_for(self, port):
        deadline = time.monotonic() + START_TIMEOUT_S
        while not network.is_listening(port):
            if not self.running or time.monotonic() > deadline:
                self._bwrap.kill()
                self._bwrap.wait()
                raise RuntimeError(f"{self._daemon_name} did not start:\n{self.log.read_text()}")
            time.sleep(0.01)

    @property
    def running(self):
        return self._bwrap.poll() is None

    def restarted(self):
        """Kill everything inside, and boot a new sandbox on the same files."""
        self.stop()
        return self._again()

    def seen_from_host(self, path):
        return Path(f"/proc/{self._init}/root{path}")

    def processes(self):
        """Command lines by host process id, without zombies and bubblewrap's own init."""
        found = {}
        if self.running:  # a dead namespace's id is soon given to another
            for entry in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError):  # it has just exited, or is another user's
                    if os.readlink(entry / "ns/pid") == self._namespace and int(entry.name) != self._init:
                        found[int(entry.name)] = os.fsdecode((entry / "cmdline").read_bytes())
        return {pid: line.replace("\0", " ").strip() for pid, line in found.items() if line}

    def daemon_pids(self):
        """The daemon and the copies of itself that serve connections."""
        pids = []
        for pid in self.processes():
            with contextlib.suppress(OSError):
                if Path(os.readlink(f"/proc/{pid}/exe")).name == self._daemon_name:
                    pids.append(pid)
        return pids

    def signal_daemon(self, number):
        for pid in self.daemon_pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def stop(self):
        """Kill everything inside, and return once it has all gone and the port is free."""
        if self.running:
            with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(self._init), "rb") as init:
                signal.pidfd_send_signal(init.fileno(), signal.SIGKILL)
                select.select([init], [], [], START_TIMEOUT_S)  # init is the last of a namespace to exit
        self._bwrap.wait()

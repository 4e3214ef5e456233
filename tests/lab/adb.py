"""The lab's own adb server, and the real client that talks to it."""

import subprocess

from tests.lab.kinds import KERNEL_MOUNTS
from tests.lab.sandbox import Sandbox

SERVER_PORT = 15037  # not adb's default, so a test that ignores ANDROID_ADB_SERVER_PORT finds no server
NO_DISCOVERY = {"ADB_MDNS": "0", "ADB_MDNS_AUTO_CONNECT": "0", "ADB_EMU": "0"}
NO_OTHER_SERVER = {"ADBUTILS_ADB_PATH": "/bin/false"}  # while the lab's is down, orch would start one unsandboxed


class AdbServer:
    def __init__(self, packages, folder):
        folder.mkdir()
        self._adb = packages.program("adb")
        self._env = {**packages.env, **NO_DISCOVERY, "HOME": str(folder), "TMPDIR": str(folder)}
        self.sandbox = Sandbox(
            packages,
            folder,
            port=SERVER_PORT,
            command=[self._adb, "-L", f"tcp:{SERVER_PORT}", "server", "nodaemon"],
            # A new /dev and an empty /sys keep it away from the developer's USB phones.
            mounts=[("--ro-bind", "/", "/"), *KERNEL_MOUNTS, ("--tmpfs", "/sys"), ("--bind", folder, folder)],
            env=self._env,
        )

    def client(self, *args, check=True):
        # Given an address, the client takes the server for a remote one and never starts another, unsandboxed.
        command = [self._adb, "-H", "127.0.0.1", "-P", str(SERVER_PORT), *map(str, args)]
        result = subprocess.run(
            command, env=self._env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
        )
        if check and result.returncode != 0:
            raise RuntimeError(f"adb {args} exited with {result.returncode}: {result.stdout}{result.stderr}")
        return result.stdout

    def restart(self):
        """The new server knows no phones."""
        self.sandbox = self.sandbox.restarted()

    def connect(self, serial):
        self.client("connect", serial)  # exits 0 even when it fails
        self.client("-s", serial, "wait-for-device")

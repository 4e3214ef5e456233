"""The lab of one test process: it starts devices and stops them all in the end."""

import itertools

from tests.lab import keys, kinds, network
from tests.lab.adb import AdbServer
from tests.lab.device import LabDevice
from tests.lab.sandbox import Sandbox

KINDS = {"android": kinds.android, "openssh": kinds.openssh, "dropbear": kinds.dropbear}
FIRST_PORT = 20000  # below the range that the kernel hands to clients


class Lab:
    def __init__(self, packages, folder):
        self.packages = packages
        self.client_key = keys.key_pair(folder / "keys/client")
        self._folder = folder
        self._devices = []
        self._numbers = itertools.count(1)
        self._free_ports = itertools.filterfalse(network.is_listening, itertools.count(FIRST_PORT))
        self.adb_server = AdbServer(packages, folder / "adb-server")

    def start(self, kind, *, port=None, **options):
        """Boot a fresh device. The options are those of the function for its kind, in kinds.py."""
        port = port or next(self._free_ports)
        folder = self._folder / f"{kind}-{next(self._numbers)}"
        folder.mkdir()
        plan = KINDS[kind](self, folder, port, **options)
        sandbox = Sandbox(
            self.packages,
            folder,
            port=port,
            command=plan.command,
            mounts=plan.mounts,
            env=plan.env,
            launcher=plan.launcher,
        )
        address = f"127.0.0.1:{port}"
        url = f"adb://{address}" if kind == "android" else f"ssh://lab@{address}"
        home = sandbox.seen_from_host(plan.env["TMPDIR"]) if options.get("disk") else plan.home
        device = LabDevice(kind, port, url, {"url": url, **plan.settings}, home, plan.sys, sandbox)
        self._devices.append(device)
        if kind == "android":
            device.after_stop = lambda: self.adb("disconnect", address, check=False)
            self.adb_server.connect(address)
        return device

    def adb(self, *args, check=True):
        """Run the real adb client against the lab's server, and return what it printed."""
        return self.adb_server.client(*args, check=check)

    def host_key(self, algorithm):
        """Devices share one host key of each algorithm, so one that restarts on its port is still trusted."""
        return keys.key_pair(self._folder / f"keys/host_{algorithm}", algorithm)

    def close(self):
        for device in self._devices:
            device.stop()
        self.adb_server.sandbox.stop()

"""A real Dask scheduler, and workers that can see neither the project, the store nor the controller's cache."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.lab import network
from tests.support import Project, eventually

DASK = [sys.executable, "-m", "dask"]


class Farm:
    def __init__(self, lab, folder, cleanup, scheme="tcp"):
        self._lab, self._folder, self._cleanup = lab, folder, cleanup
        self.private = folder / "controller"
        self.private.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"{scheme}://127.0.0.1:{self.port}"
        self._listen = ["--host", "127.0.0.1", "--protocol", scheme, "--no-dashboard"]
        self._listen += ["--dashboard-address", "127.0.0.1:0"]  # Dask serves its health page even so
        self.scheduler = self._start("scheduler", [*DASK, "scheduler", "--port", self.port, *self._listen])
        eventually(lambda: network.is_listening(self.port), 90)

    def home(self, name):
        return self._folder / name

    def add_workers(self, *names):
        """Killing one of the returned processes kills all on that PC."""
        sandbox = [self._lab.packages.program("bwrap"), "--dev-bind", "/", "/", "--tmpfs", self.private]
        sandbox += ["--unshare-user", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
        worker = [*DASK, "worker", self.address, "--no-nanny", "--nthreads", 1, "--memory-limit", 0, *self._listen]
        started = [self._start(name, [*sandbox, *worker, "--name", name]) for name in names]
        eventually(lambda: all("Registered to" in (self.home(name) / "log").read_text() for name in names), 90)
        return started

    def _start(self, name, command):
        home = self.home(name)
        home.mkdir()
        own = {
            "HOME": home,
            "TMPDIR": home,
            "ORCH_CACHE": home / "cache",
            "ORCH_LEASE_DIR": home / "leases",
            "PC": name,
        }
        env = {**os.environ, **{key: str(value) for key, value in own.items()}}
        with (home / "log").open("w") as log:
            process = subprocess.Popen(list(map(str, command)), cwd=home, env=env, stdout=log, stderr=log)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        return process


class FarmProject(Project):
    def __init__(self, folder, farm):
        super().__init__(folder)
        self.farm = farm

    def begin(self, *args, address=None):
        return self.start("run", "--json", "--scheduler", address or self.farm.address, *args)

    def results(self, process):
        stdout, stderr = process.communicate()
        assert "Traceback" not in stderr, stderr
        run = json.loads(stdout)
        assert len(run["results"]) == run["planned"], stderr
        return run["results"]

    def all_ok(self, *args, **where):
        results = self.results(self.begin(*args, **where))
        assert [result["error"] for result in results if result["status"] != "ok"] == []
        return results


@pytest.fixture(scope="module")
def farm(lab, tmp_path_factory):
    with ExitStack() as cleanup:
        started = Farm(lab, tmp_path_factory.mktemp("farm"), cleanup)
        started.add_workers("north", "south")
        yield started


@pytest.fixture
def start_farm(lab, tmp_path_factory):
    with ExitStack() as cleanup:
        yield lambda scheme: Farm(lab, tmp_path_factory.mktemp("farm"), cleanup, scheme)


@pytest.fixture
def controller(farm, tmp_path, monkeypatch):
    folder = farm.private / tmp_path.name
    monkeypatch.setenv("ORCH_STORE", str(folder / "store"))
    monkeypatch.setenv("ORCH_CACHE", str(folder / "cache"))
    return FarmProject(folder, farm)

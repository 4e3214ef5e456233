"""Jobs that a test can hold in mid-air, and an `orch` whose progress it can wait for."""

import json
import shlex
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support import eventually, workdir_of

HOLD = "until [ -e ../../go ]; do sleep 0.05; done"


def noted(name, then="true"):
    """A job that leaves its name in the workdir each time it starts."""
    return {"command": f"echo {name} >>../../started; {then}", "timeout": 150}


def held(name):
    """A job that runs until `let_go`."""
    return noted(name, f"{HOLD}; echo {name} is done")


def started(device):
    path = workdir_of(device) / "started"
    return path.read_text().split() if path.exists() else []


def let_go(device):
    (workdir_of(device) / "go").touch()


def beat_in(entry):
    """A renewal makes the file anew, so for a moment it is absent or empty."""

    def read():
        with suppress(FileNotFoundError):
            return (entry / "beat").read_text()

    return eventually(read)


def leases_on(device):
    folders = {
        "android": device.home / "orch-lease",
        "dropbear": device.home.parents[1] / "tmp/orch-lease",
        "openssh": workdir_of(device) / "lease",  # its /tmp is read-only
    }
    return list(folders[device.kind].iterdir())


def jobs_on(device):
    return list((workdir_of(device) / "jobs").iterdir())


def job_processes(device):
    return [line for line in device.processes() if ".orch/" in line or "sleep" in line]


def assert_tidy(device):
    assert (leases_on(device), jobs_on(device)) == ([], [])
    eventually(lambda: not job_processes(device))


def codes(results):
    return [result["error"]["code"] if result["error"] else "ok" for result in results]


class Sweep:
    """`orch run --json` in the background."""

    def __init__(self, project, *args):
        folder = Path(tempfile.mkdtemp(dir=project.folder))
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                project.argv("run", "--json", *args), cwd=project.folder, stdout=stdout, stderr=stderr
            )

    @property
    def said(self):
        return self._stderr.read_text()

    @property
    def ended(self):
        return self.process.poll() is not None

    def until(self, condition):
        eventually(lambda: self.ended or condition(), 90)
        assert condition(), self.said
        return self

    def until_it_says(self, text):
        return self.until(lambda: text in self.said)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def results(self, status=0):
        assert self.process.wait() == status, self.said + self._stdout.read_text()
        return json.loads(self._stdout.read_text())["results"]


def on_a_small_host(project, lab, script):
    """Runs the script, in which `{run}` is a sweep whose store is on a disk of 10 MB."""
    disk = project.folder / "disk"
    disk.mkdir()
    script = script.format(run=shlex.join(project.argv("run", "--store", disk, "--json")))
    sandbox = [lab.packages.program("bwrap"), "--dev-bind", "/", "/", "--size", str(10_000_000), "--tmpfs", disk]
    return subprocess.run([*sandbox, "sh", "-c", script], cwd=project.folder, capture_output=True, text=True)

"""The released orch itself, taken from this repository's history and run by the tests' own Python."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import Project

COMMIT = "c71d1c0"
CHECKOUT = Path(__file__).parents[2]
FIXTURES = CHECKOUT / "tests/fixtures/release"


def check_out(folder):
    """Returns False where the history is absent, as in a shallow clone or a source archive."""
    command = ["git", "-C", CHECKOUT, "archive", COMMIT, "orchestrator", "device_agents"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode == 0:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return archive.returncode == 0


class ReleasedProject(Project):
    """A user's folder in which `orch` is the release."""

    def __init__(self, folder, source):
        super().__init__(folder)
        self.defaults = {}
        self._python = ["env", f"PYTHONPATH={source}", sys.executable]

    def argv(self, *args):
        return [*self._python, "-m", "orchestrator", *map(os.fspath, args)]

    def python(self, code):
        return subprocess.check_output([*self._python, "-c", code], cwd=self.folder, text=True)

"""Has the release write the fixture store: `python -m tests.release.record`. The fixture never changes afterwards."""

import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.release.released import FIXTURES, ReleasedProject, check_out
from tests.support import doubling_model, eventually

# The store holds absolute paths, so it is written in a folder whose name says nothing about the machine.
FOLDER = Path("/tmp/lab")
LAB = {"playbook": "nightly.yaml", "devices": {"here": {"url": "local://", "python": "python3", "workdir": "work"}}}
NIGHTLY = {
    "net": {"model": "net.onnx", "warmup": 1, "repeats": 3, "matrix": {"threads": [1]}},
    "tool": {"files": ["tool"], "command": "tool/run >out.txt; cat out.txt", "collect": "out.txt", "env": {"N": 7}},
    "broken": {"command": "echo boom >&2; exit 3"},
}
LONG = {
    "first": {"command": "echo first"},
    "held": {"command": ': >../../started; [ -z "$HOLD" ] || sleep 60; echo held', "options": {"n": 1}},
    "last": {"command": "echo last", "launches": 2, "thermal": {"hot": 150}},
}


def record(project):
    doubling_model(FOLDER / "net.onnx")
    project.write("tool/run", '#!/bin/sh\necho "$(cat tool/link) $N"\n', 0o755)
    project.write("tool/data.txt", "hello")
    (FOLDER / "tool/link").symlink_to("data.txt")
    for name, content in {"lab": LAB, "nightly": {"jobs": NIGHTLY}, "long": {"jobs": LONG}}.items():
        project.write(f"{name}.yaml", json.dumps(content, indent=1) + "\n")
    assert project.orch("run").returncode == 1
    os.environ["HOLD"] = "1"
    with project.start("run", "long.yaml") as run:
        eventually((FOLDER / "work/started").exists)
        run.send_signal(signal.SIGINT)
    assert run.returncode == 130


if __name__ == "__main__":
    FOLDER.mkdir()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    os.environ |= {"ORCH_CACHE": f"{FOLDER}/cache", "ORCH_STORE": f"{FOLDER}/store"}
    with tempfile.TemporaryDirectory() as source:
        assert check_out(source)
        record(ReleasedProject(FOLDER, source))
    shutil.copytree(FOLDER, FIXTURES / "project", symlinks=True, ignore=shutil.ignore_patterns("cache", "work"))
    shutil.rmtree(FOLDER)

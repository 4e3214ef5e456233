"""CANN's stand-ins, installed where a user's own CANN would be."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
STAND_INS = Path(__file__).parents[2] / "stand_ins/cann"


@dataclass
class Cann:
    root: Path
    devices: dict | None = None  # the inventory of the device that has it

    @property
    def atc_calls(self):
        calls = self.root / "atc-calls"
        return calls.read_text().splitlines() if calls.exists() else []

    def set_version(self, version):
        (self.root / "version.info").write_text(f"Version={version}\n")


def install(root, *programs):
    (root / "bin").mkdir(parents=True)
    for program in programs:
        shutil.copy(STAND_INS / program, root / "bin")
    cann = Cann(root)
    cann.set_version("7.0")
    return cann


@pytest.fixture(scope="session")
def libascendcl(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("the stand-in for AscendCL needs a C compiler")
    library = tmp_path_factory.mktemp("cann") / "libascendcl.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-o", library, STAND_INS / "ascendcl.c"], check=True)
    return library


@pytest.fixture
def atlas(openssh, libascendcl, python37):
    """A lab device with Python 3.7, on which only `set_env.sh` leads to CANN."""
    cann = install(openssh.home / "Ascend/ascend-toolkit", "atc", "npu-smi")
    shutil.copy(libascendcl, cann.root)
    (cann.root / "set_env.sh").write_text(f"export LD_LIBRARY_PATH={cann.root} PATH={cann.root}/bin:$PATH\n")
    cann.devices = {"atlas": {**openssh.entry, "accelerator": "huawei_ascend_npu", "python": str(python37)}}
    return cann


@pytest.fixture
def host_cann(tmp_path, monkeypatch):
    cann = install(tmp_path / "host-cann", "atc")
    monkeypatch.setenv("PATH", f"{cann.root}/bin:{os.environ['PATH']}")
    return cann


@pytest.fixture
def agent(project, libascendcl):
    """Runs the agent alone, checks that nothing leaked, and returns the envelope with `stderr` added."""

    def run(tensors="x 0 16 2 1 4", seed=0, arrays=(), **env):
        project.write("m.om", f"IMOD Ascend310P3 {tensors}")
        inputs = [
            {"name": None, "dtype": one.dtype.name, "shape": one.shape, "file": project.write(f"{n}", one.tobytes())}
            for n, one in enumerate(arrays)
        ]
        job = {"engine": "ascend", "model": "m.om", "inputs": inputs, "seed": seed, "warmup": 1, "repeats": 2}
        project.write(".orch/job.json", {**job, "acl_config": None, "came_compiled": True, "options": {"device_id": 0}})
        result = project.write(".orch/out/result.json", "")
        env |= {"PYTHONPATH": str(ROOT), "LD_LIBRARY_PATH": str(libascendcl.parent)}
        argv = [sys.executable, "-S", "-c", "from device_agents.agent import main; main()"]  # -S hides numpy
        done = subprocess.run(argv, cwd=project.folder, env=env, capture_output=True, text=True)
        assert done.stderr.endswith("leaked: 0\n"), done.stderr
        return {**json.loads(result.read_text()), "stderr": done.stderr}

    return run

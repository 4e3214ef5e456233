"""CANN's stand-ins, installed where a user's own CANN would be."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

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

"""Environments made by the real uv, from a folder of wheels."""

import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator import registry
from orchestrator.errors import JobError
from orchestrator.models.toolchains import environments as toolchains
from orchestrator.models.toolchains.environments import Toolchain, Toolchains


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Where the environments go. `demo` is one whose only package is in $PIP_FIND_LINKS."""
    with zipfile.ZipFile(tmp_path / "demo-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("demo.py", "print('demo is here')")
        wheel.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1\n")
        wheel.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("demo-1.dist-info/RECORD", "")
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    monkeypatch.setitem(registry.toolchains(), "demo", Toolchain("demo", "a test", version, ("demo==1",), "1 kB"))
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("ORCH_TOOLCHAINS", str(tmp_path / "toolchains"))
    return tmp_path / "toolchains"


def test_an_environment_is_made_once_with_a_notice_and_can_be_removed(root):
    notices = []
    with ThreadPoolExecutor() as pool:
        (python,) = set(pool.map(lambda _: Toolchains({}, notices.append).python("demo"), range(3)))
    assert notices == [f"installing the demo toolchain (1 kB) in {root}"]
    assert subprocess.check_output([python, "-m", "demo"], text=True) == "demo is here\n"
    assert (toolchains.remove("demo"), toolchains.remove("demo"), python.exists()) == (True, False, False)


def test_a_users_environment_with_a_similar_name_is_not_removed(root):
    (root / "demo-20240101").mkdir(parents=True)
    (root / "demo-20240101/pyvenv.cfg").write_text("home = /usr/bin\n")
    assert (toolchains.remove("demo"), [path.name for path in root.iterdir()]) == (False, ["demo-20240101"])


def test_an_environment_whose_python_has_gone_is_made_again(root):
    python = Toolchains({}, print).python("demo")
    python.unlink()
    python.symlink_to(root / "gone")
    assert Toolchains({}, print).python("demo").exists()


def test_a_failed_install_leaves_nothing_and_is_tried_once_in_a_run(root, monkeypatch):
    monkeypatch.delenv("PIP_FIND_LINKS")
    notices = []
    run = Toolchains({}, notices.append)
    for _ in range(2):
        with pytest.raises(JobError, match="orch toolchain install demo") as raised:
            run.python("demo")
    assert (raised.value.code, len(notices)) == ("toolchain", 1)
    assert [path for path in root.iterdir() if path.is_dir()] == []


def test_a_named_python_that_lacks_the_tool_says_so(project):
    project.describe({}, toolchains={"torch": sys.executable})
    project.write("net.py", "def make(): pass")
    done = project.orch("model", "convert", "net.py:make", "--output", "m.onnx", "--inventory", "lab.yaml")
    assert (done.returncode, "Name a Python that has torch" in done.stderr) == (1, True), done.stderr


def test_a_misspelt_toolchain_is_bad_input(project):
    done = project.orch("toolchain", "install", "pytorch")
    assert (done.returncode, "Did you mean 'torch'?" in done.stderr) == (2, True)

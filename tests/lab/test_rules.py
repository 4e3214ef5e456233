"""The rules that conftest.py sets for a whole test run, each checked in a run of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.lab import host

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def run_tests(lab, python37, tmp_path):
    """Run pytest on some source. The inner run has no network, so it borrows what this one has fetched."""

    def run(source, *args, ci=""):
        (tmp_path / "test_inner.py").write_text(f"import os, pytest\n{source}\n")
        env = {**os.environ, "CI": ci, "PYTHONPATH": str(CHECKOUT), "XDG_CACHE_HOME": str(host.CACHE.parent)}
        command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--basetemp=inner", "-q", *args]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run


SKIPS = """
def test_plain(): pytest.skip()
@pytest.mark.optional
def test_optional(): pytest.skip()
@pytest.mark.xfail
def test_known_fault(): assert False
"""
SLOW = """
def test_quick(): assert False
@pytest.mark.toolchain
def test_slow(): assert True
"""


@pytest.mark.parametrize(
    ("source", "args", "ci", "summary"),
    [
        pytest.param(SKIPS, [], "", "2 skipped, 1 xfailed", id="skips pass at a desk"),
        pytest.param(SKIPS, [], "true", "1 failed, 1 skipped, 1 xfailed", id="only optional tests skip in CI"),
        pytest.param("pytest.importorskip('absent')", [], "true", "1 error", id="no module skips in CI"),
        pytest.param(SLOW, [], "", "1 failed, 1 deselected", id="toolchains are left out"),
        pytest.param(SLOW, ["-m", "toolchain"], "", "1 passed, 1 deselected", id="toolchains on request"),
    ],
)
def test_outcome(run_tests, source, args, ci, summary):
    assert run_tests(source, *args, ci=ci).splitlines()[-1].startswith(f"{summary} in ")


def test_daemons_die_with_a_killed_test_process(run_tests, tmp_path):
    run_tests("""
def test_crash(lab, android, dropbear):
    with open("pids", "w") as file:
        print(*(pid for sandbox in (lab.adb_server.sandbox, android.sandbox, dropbear.sandbox)
                    for pid in sandbox.daemon_pids()), file=file)
    os.kill(os.getpid(), 9)
""")
    daemons = [Path("/proc", pid, "exe") for pid in (tmp_path / "pids").read_text().split()]
    deadline = time.monotonic() + 10
    while any(map(Path.exists, daemons)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert len(daemons) >= 3
    assert not any(map(Path.exists, daemons))

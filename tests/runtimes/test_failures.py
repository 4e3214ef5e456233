"""The signs that any program leaves when it fails."""

import json

import pytest

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import JobError
from orchestrator.runtimes.agent import read_engine_report
from orchestrator.runtimes.failures import exit_failure, loader_failure

NO_LIBRARY = "./tool: error while loading shared libraries: libz.so.1: cannot open shared object file"
NO_SYMBOL = "libnpu.so needs the symbol npu_open, which no library has"
UNSUITED = "a program or library does not suit the device: "


@pytest.mark.parametrize(
    ("said", "code", "message"),
    [
        (NO_LIBRARY, "missing-library", "libz.so.1 was not found"),
        ('CANNOT LINK EXECUTABLE: library "libnpu.so" not found', "missing-library", "libnpu.so was not found"),
        ("dyld[7]: Library not loaded: @rpath/libz.dylib", "missing-library", "@rpath/libz.dylib was not found"),
        ("symbol lookup error: /sdk/libnpu.so: undefined symbol: npu_open", "missing-library", NO_SYMBOL),
        ('cannot locate symbol "npu_open" referenced by "/sdk/libnpu.so"', "missing-library", NO_SYMBOL),
        ("libc.so.6: version `GLIBC_2.34' not found", "wrong-abi", "the device's libraries lack version GLIBC_2.34"),
        ("sh: ./tool: exec format error", "wrong-abi", UNSUITED + "exec format error"),
        ("libz.so: wrong ELF class: ELFCLASS32", "wrong-abi", UNSUITED + "wrong ELF class"),
        ("./tool: not executable: 64-bit ELF file", "wrong-abi", UNSUITED + "not executable: 64-bit ELF"),
        ('"libz.so" is 32-bit instead of 64-bit', "wrong-abi", UNSUITED + "is 32-bit instead of"),
    ],
)
def test_each_loaders_words_name_the_culprit(said, code, message):
    error = loader_failure(said)
    assert (error.code, error.message) == (code, message)


@pytest.mark.parametrize(
    ("status", "stdout", "stderr", "message", "fix"),
    [
        (3, "out", "first\n last \n\n", "tool exited with status 3: first | last", "See the launch's logs"),
        (3, "x" * 400, "", "tool exited with status 3: " + "x" * 300, "See the launch's logs"),
        (127, "", "", "tool exited with status 127", "called as ./NAME"),
        (132, "", "", "tool was killed by SIGILL", "instructions that this CPU lacks"),
        (137, "", "", "tool was killed by SIGKILL", "out of memory"),
        (1, "", NO_LIBRARY, "libz.so.1 was not found", "Add libz.so.1"),
        (1, "", f"{NO_LIBRARY}\nbad input", "tool exited with status 1: bad input", "See the launch's logs"),
        (134, "", f"{NO_LIBRARY}\nAborted", "libz.so.1 was not found", "Add libz.so.1"),
    ],
    ids=["stderr", "long stdout", "not found", "SIGILL", "SIGKILL", "loader", "recovered", "loader then abort"],
)
def test_an_exit_is_explained_by_its_status_and_last_words(status, stdout, stderr, message, fix):
    error = exit_failure("tool", status, stdout, stderr)
    assert error.message == message
    assert fix in error.fix


TRACEBACK = 'Traceback (most recent call last):\n  File "x.py", line 1\n    f()\n    ^^^\nValueError: no\n'


@pytest.mark.parametrize(
    "ending",
    [
        "Aborted \n",
        "Aborted (core dumped)\n",
        "Abort trap: 6\n",
        "launch.sh: line 7:  4242 Aborted                 (core dumped) ./tool --x\n",
        "terminate called after throwing an instance of 'std::exception'\n  what():  std::exception\nAborted\n",
        "terminating with uncaught exception of type std::exception: std::exception\n",
        "*** Check failure stack trace: ***\n" + "    @     0x55d0c0ffee00  (unknown)\n" * 20,
        "\n-----\n\n",
    ],
    ids=lambda ending: ending[:25],
)
def test_the_reason_is_quoted_and_not_what_every_crash_prints(ending):
    error = exit_failure("tool", 134, "", f"one\ntwo\nthree\nAborted the queue\nAborted the queue\n{ending}")
    assert error.message == "tool was killed by SIGABRT: two | three | Aborted the queue"


def test_a_traceback_is_quoted_without_its_frames():
    assert (
        exit_failure("tool", 1, "", f"busy\n{TRACEBACK}").message == "tool exited with status 1: busy | ValueError: no"
    )


def test_an_engines_crash_quotes_what_its_library_printed(tmp_path):
    error = {"code": "crashed", "message": "inference failed", "fix": "See the logs."}
    (tmp_path / "result.json").write_text(json.dumps({"error": error}))
    (tmp_path / "stderr.log").write_text(f"E npu: job timed out\n{TRACEBACK}")
    with pytest.raises(JobError) as caught:
        read_engine_report(LaunchFiles(tmp_path))
    assert caught.value.message == "inference failed: E npu: job timed out"

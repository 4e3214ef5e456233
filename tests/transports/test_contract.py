"""What every transport promises, against the real daemons."""

import hashlib
import itertools
import os
import random
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator import transports
from orchestrator.transports.base import Completed
from orchestrator.transports.streams import STDERR_LIMIT

REMOTE = ["openssh", "dropbear", "android", "old-android"]
MEGABYTE = random.Random(0).randbytes(1 << 20)


@pytest.fixture(params=["local", *REMOTE])
def kind(request):
    if request.param == "old-android":
        request.getfixturevalue("without_shell_v2")
    return request.param


@pytest.fixture
def device(kind, request):
    return "local://" if kind == "local" else request.getfixturevalue(kind.removeprefix("old-"))


@pytest.fixture
def transport(device, reach):
    return reach(device)


@pytest.fixture
def file(kind):
    """A fresh path on the device, as a shell word."""
    return "$TMPDIR/sign" if "android" in kind else "$HOME/sign"


def wait_for(transport, file):
    assert transport.run(f"until [ -e {file} ]; do sleep 0.02; done", timeout=10).status == 0


def test_status_and_both_streams_come_back_apart(transport):
    assert transport.run("echo out; echo err >&2; exit 3", timeout=10) == Completed(3, b"out\n", b"err\n")
    assert transport.run("", timeout=10) == Completed(0, b"", b"")
    assert transport.run("exit 255", timeout=10).status == 255


def test_a_command_arrives_unchanged(transport):
    text = 'it\'s "100%s" \\n \\\\ \\0471 $HOME `id` ! 模型\t;\n\n' * 20
    assert transport.run(f"cat <<'END'\n{text}END", timeout=10).stdout.decode() == text


def test_every_byte_survives_the_round_trip(transport):
    chunks = [b"\r\n\n\0\x03\x04", b"", MEGABYTE * 3, b"end"]
    assert transport.run("cat", stdin=iter(chunks), timeout=30).stdout == b"".join(chunks)


@pytest.mark.slow
def test_memory_stays_flat_however_much_streams(transport):
    received = hashlib.md5()
    tracemalloc.start()
    try:
        done = transport.run("cat", stdin=[MEGABYTE] * 24, stdout=received.update, timeout=60)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert done == Completed(0, b"", b"")
    assert received.digest() == hashlib.md5(MEGABYTE * 24).digest()
    assert peak < 10 << 20


def test_only_the_end_of_a_flood_on_stderr_is_kept(transport):
    done = transport.run("cat >&2; echo done", stdin=[MEGABYTE] * 3, timeout=30)
    assert done == Completed(0, b"done\n", MEGABYTE[-STDERR_LIMIT:])


def test_a_command_may_exit_without_reading_its_stdin(transport):
    assert transport.run("echo no; exit 4", stdin=[MEGABYTE] * 8, timeout=30) == Completed(4, b"no\n", b"")


def test_death_by_signal_is_128_plus_its_number(transport):
    assert transport.run("kill -9 $$", timeout=10).status == 137


def test_a_detached_child_outlives_its_command(transport, file):
    transport.run(f'setsid sh -c "sleep 0.1; : >{file}" >/dev/null 2>&1 &', timeout=10)
    wait_for(transport, file)


@pytest.mark.slow
def test_many_threads_share_one_transport(transport):
    def echo(number):
        return int(transport.run("sleep 0.1; cat", stdin=[b"%d" % number], timeout=30).stdout)

    with ThreadPoolExecutor(14) as pool:
        assert list(pool.map(echo, range(14))) == list(range(14))


@pytest.mark.slow
def test_commands_that_exit_while_others_start_or_stdin_flows_leave_the_link_intact(transport):
    def quick(number):
        return transport.run("echo hi", stdin=[bytes(3000)] * (number % 2 * 300), timeout=30)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(quick, range(60))) == {Completed(0, b"hi\n", b"")}


@pytest.mark.slow
def test_the_deadline_holds_while_output_flows_and_the_transport_survives_it(transport, fails):
    with fails("unreachable", "within 0.2 s"):
        transport.run("for i in $(seq 100); do echo; sleep 0.05; done", timeout=0.2)
    assert transport.run("true", timeout=10).status == 0


@pytest.mark.slow
def test_steady_output_is_not_a_stall(transport):
    assert transport.run("for i in $(seq 12); do echo; sleep 0.1; done", timeout=30, stall=1).status == 0


def test_an_error_from_stdin_propagates_and_the_command_sees_the_end(transport, kind, file):
    error = OSError("the host's disk failed")

    def stdin():
        yield b"some"
        raise error

    with pytest.raises(OSError) as caught:
        transport.run(f"cat; : >{file}", stdin=stdin(), timeout=10)
    assert caught.value is error
    assert transport.run(f"[ -e {file} ]", timeout=10).status == (kind == "old-android")  # there it never starts


def test_an_error_from_the_sink_propagates_and_the_command_sees_the_end(transport, kind, file):
    error = EOFError("the host's disk is full")

    def sink(_):
        raise error

    stdin = [b"some"] if kind == "old-android" else itertools.repeat(b"endless" * 1000)
    with pytest.raises(EOFError) as caught:
        transport.run(f"cat; : >{file}", stdin=stdin, stdout=sink, timeout=10)
    assert caught.value is error
    assert transport.run(f"[ -e {file} ]", timeout=10).status == 0


def test_closing_fails_running_and_later_commands(transport, file, fails):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(transport.run, f": >{file}; sleep 10", timeout=30)
        wait_for(transport, file)
        transport.close()
        with fails("unreachable", "closed"):
            running.result()
    with fails("unreachable", "closed"):
        transport.run("true", timeout=10)


@pytest.mark.parametrize("kind", REMOTE, indirect=True)
def test_a_cut_link_is_never_success_and_a_new_one_works(device, reach, kind, file, fails):
    transport = reach(device)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(transport.run, f"echo partial; : >{file}; sleep 30", timeout=60)
        wait_for(transport, file)
        device.cut_links()
        with fails("unreachable"):
            running.result(timeout=20)
    assert reach(device).run("true", timeout=10).status == 0


@pytest.mark.parametrize("kind", REMOTE, indirect=True)
@pytest.mark.slow
def test_a_frozen_device_meets_every_deadline(device, reach, fails, monkeypatch):
    transport, idle = reach(device), reach(device)

    def freeze_midway():
        yield MEGABYTE
        device.freeze()
        yield from itertools.repeat(MEGABYTE)

    with fails("unreachable", "no data moved"):
        transport.run("cat >/dev/null", stdin=freeze_midway(), timeout=60, stall=0.5)
    with fails("unreachable", "within 0.1 s"):
        idle.run("true", timeout=0.1)
    monkeypatch.setattr(transports, "CONNECT_TIMEOUT", 0.2)
    with fails("unreachable", "within 0.2 s"):
        reach(device)
    device.thaw()
    assert transport.run("true", timeout=10).status == 0


@pytest.mark.parametrize("kind", ["local", "openssh", "dropbear"], indirect=True)
def test_commands_start_at_home(transport):
    assert transport.run('[ . -ef "$HOME" ]', timeout=10).status == 0


@pytest.mark.parametrize("kind", ["local", "android"], indirect=True)
def test_a_command_that_overruns_is_stopped(transport, file, fails):
    with fails("unreachable"):
        transport.run(f"trap ': >{file}; exit' TERM HUP; while :; do sleep 0.05; done", timeout=0.5)
    wait_for(transport, file)


def test_a_blocked_stdin_does_not_hold_up_a_finished_command(reach):
    release = threading.Event()
    assert reach("local://").run("exit 2", stdin=iter(lambda: release.wait() and b"", b""), timeout=10).status == 2
    release.set()


def test_a_local_command_is_out_of_reach_of_the_terminal(reach):
    sessions = []
    reach("local://").run("echo $$; sleep 0.2", stdout=lambda pid: sessions.append(os.getsid(int(pid))), timeout=10)
    assert sessions not in ([], [os.getsid(0)])


def test_libraries_are_imported_only_for_the_scheme_in_use():
    check = "import sys, orchestrator.transports; assert not {'paramiko', 'adbutils'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)

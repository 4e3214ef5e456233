"""Commands that share one open shell, against the real daemons."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from orchestrator.transports import shared_shell
from orchestrator.transports.base import Completed
from orchestrator.transports.shared_shell import SharedShell
from tests.support import eventually

DATA = os.urandom(200_000)


@pytest.fixture
def shared(any_device, reach, monkeypatch):
    monkeypatch.setattr(shared_shell, "IDLE_S", 600)
    with closing(SharedShell(reach(any_device))) as transport:
        yield transport


def shell_of(transport, **options):
    return int(transport.run("echo $$", timeout=30, **options).stdout)


def test_commands_share_a_shell_and_nothing_else(shared):
    first = shell_of(shared)
    text = 'it\'s "100%s" \\n \\\\ $HOME `id` ! 模型ā\t;\n\n'
    assert shared.run(f"cat <<'END'\n{text}END", timeout=30).stdout.decode() == text
    assert shared.run("echo out; cat >&2; exit 3", stdin=[b"e", b"rr"], timeout=30) == Completed(3, b"out\n", b"err")
    assert shared.run("cat", stdin=[DATA], timeout=30) == Completed(0, DATA, b"")
    assert shared.run("exit 4", stdin=[b"echo unread\n" * 9000], timeout=30) == Completed(4, b"", b"")
    assert shared.run("if then", timeout=30).status != 0
    shared.run("cd /proc; export left=over; set -e; exec >/dev/null", timeout=30)
    assert shared.run('cat; [ "$PWD" != /proc ] && echo "$left"', timeout=30) == Completed(0, b"\n", b"")
    assert shared.run("cat /proc/$$/cmdline /proc/$$/environ; echo end", timeout=30).stdout.endswith(b"end\n")
    assert shell_of(shared) == first


def test_a_stream_and_a_command_that_overlaps_run_alone(shared):
    assert shell_of(shared) != shell_of(shared, stdin=iter([b"a stream"]))
    sign, said = "${TMPDIR:-$HOME}/sign", bytearray()
    with ThreadPoolExecutor() as pool:
        waits = f"echo $$; until [ -e {sign} ]; do sleep 0.02; done"
        waiting = pool.submit(shared.run, waits, stdout=said.extend, timeout=30)
        eventually(lambda: said)
        other = shared.run(f"echo $$; : >{sign}", timeout=30).stdout
    assert (waiting.result().status, other == said) == (0, False)


def test_after_an_overrun_or_its_death_a_new_shell_serves(shared, fails):
    with fails("unreachable", "no data moved"):
        shared.run("sleep 5; echo late", timeout=30, stall=0.2)
    with fails("unreachable", "ended before"):
        shared.run("kill -9 $$", timeout=30)
    assert shared.run("echo here", timeout=30) == Completed(0, b"here\n", b"")


def test_a_cut_is_never_success(shared, any_device, fails):
    with fails("unreachable"):
        shared.run("echo partial; sleep 30", stdout=lambda _: any_device.cut_links(), timeout=60)


def test_an_unused_shell_ends(shared, any_device, monkeypatch):
    monkeypatch.setattr(shared_shell, "IDLE_S", 0.05)
    first = shell_of(shared)
    eventually(lambda: not any("orch_marker" in line for line in any_device.processes()))
    assert shell_of(shared) != first


def test_a_connection_that_failed_between_commands_is_reported(dropbear, reach, fails):
    with closing(SharedShell(reach(dropbear))) as shared:
        shell_of(shared)
        dropbear.reboot()
        with fails("unreachable"):
            shell_of(shared)


@pytest.mark.parametrize("size", [1, 2, 5, 100])
def test_the_marker_is_found_however_the_output_is_split(size):
    output, endings = bytearray(), []
    sink = shared_shell._UntilMarker("~abc", endings.append)
    sink.deliver = output.extend
    stream = b"~ab~~a x~~abc137\nstray"
    for start in range(0, len(stream), size):
        sink(stream[start : start + size])
    assert (output, endings) == (b"~ab~~a x~", [b"137"])

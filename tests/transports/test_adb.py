"""Finding servers and phones, and what is special about old devices."""

import os
import socketserver
import threading

import pytest

from orchestrator.transports import attached_phones
from orchestrator.transports.adb import server

PHONES = "A\toffline\nB\tunauthorized\nC\tno permissions (missing udev rules?); see [the manual]\nD\tsideload\n"


class FakeServer(socketserver.StreamRequestHandler):
    """Lists phones in the states that only USB hardware can reach."""

    def handle(self):
        if size := self.rfile.read(4):
            assert self.rfile.read(int(size, 16)) == b"host:devices"
            self.wfile.write(f"OKAY{len(PHONES):04x}{PHONES}".encode())


@pytest.fixture
def fake_port(monkeypatch):
    with socketserver.TCPServer(("127.0.0.1", 0), FakeServer) as fake:
        threading.Thread(target=fake.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:127.0.0.1:{fake.server_address[1]}")
        yield fake.server_address[1]
        fake.shutdown()


@pytest.fixture
def adb_calls(tmp_path, monkeypatch):
    """Replaces the adb program with one that only records its arguments in this file."""
    program = tmp_path / "adb"
    program.write_text('#!/bin/sh\necho "$@" >"$0.calls"; echo it broke >&2; exit 1\n')
    program.chmod(0o755)
    monkeypatch.setenv("ADBUTILS_ADB_PATH", str(program))
    return tmp_path / "adb.calls"


def test_phones_that_need_attention_are_listed_too(fake_port):
    assert attached_phones() == [("A", "offline"), ("B", "unauthorized"), ("C", "no permissions"), ("D", "sideload")]


@pytest.mark.parametrize(
    ("serial", "code", "words"),
    [
        ("A", "unreachable", "is offline"),
        ("B", "unauthorized", "Allow USB debugging"),
        ("C", "unauthorized", "udev"),
        ("D", "unreachable", "sideload mode"),
        ("E", "unreachable", "Attached now: A, B, C, D"),
    ],
)
def test_an_unusable_phone_is_named_as_such_with_the_fix(serial, code, words, fake_port, reach, fails):
    with fails(code, words):
        reach(f"adb://{serial}")


@pytest.mark.parametrize("variable", ["ANDROID_ADB_SERVER_ADDRESS", "ANDROID_ADB_SERVER_HOST"])
def test_the_standard_variables_name_the_server(variable, fake_port, monkeypatch):
    monkeypatch.delenv("ADB_SERVER_SOCKET")
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(fake_port))
    assert attached_phones()
    monkeypatch.setenv(variable, "::1")
    assert not attached_phones()


def test_a_malformed_server_address_is_named(monkeypatch, fails):
    monkeypatch.setenv("ADB_SERVER_SOCKET", "nonsense")
    with fails("unreachable", "ADB_SERVER_SOCKET"):
        attached_phones()


def test_only_connecting_starts_a_server_and_only_on_this_machine(closed_port, adb_calls, monkeypatch, reach, fails):
    monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:[::ffff:127.0.0.1]:{closed_port}")  # loopback by a foreign name
    with fails("unreachable", "cannot reach the adb server"):
        reach("adb://A")
    monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:{closed_port}")
    assert attached_phones() == []
    assert not adb_calls.exists()
    with fails("unreachable", "it broke"):
        reach("adb://A")
    assert adb_calls.read_text() == f"-L tcp:{closed_port} start-server\n"


def test_a_network_device_is_attached_on_demand(start_device, lab, reach):
    phone = start_device("android")
    serial = phone.url.removeprefix("adb://")
    lab.adb("disconnect", serial)
    assert reach(phone).run("true", timeout=10).status == 0
    assert (serial, "device") in attached_phones()


def test_a_network_device_that_refuses_is_unreachable(android, reach, fails, closed_port):
    with fails("unreachable", "refused"):
        reach(f"adb://127.0.0.1:{closed_port}")


def test_via_uses_the_server_on_that_pc_and_never_starts_one_here(
    android, start_device, lab, reach, fails, adb_calls, closed_port, monkeypatch
):
    pc = start_device("openssh")
    monkeypatch.setattr(server, "DEFAULT_PORT", int(os.environ["ANDROID_ADB_SERVER_PORT"]))
    monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:{closed_port}")
    transport = reach(android, via=pc.url, identity_file=lab.client_key)
    data = os.urandom(3 << 20)
    assert transport.run("cat", stdin=[data], timeout=30).stdout == data
    assert transport.run("exit 4", stdin=[data] * 3, timeout=30).status == 4
    pc.stop()
    with fails("unreachable", pc.url):
        transport.run("true", timeout=10)
    with fails("unreachable", pc.url):
        reach(android, via=pc.url, identity_file=lab.client_key)
    assert not adb_calls.exists()


def test_an_old_device_keeps_no_spool_files(android, without_shell_v2, reach, fails):
    transport = reach(android, scratch='"$TMPDIR/tidy 模型"')
    transport.run("cat; echo err >&2", stdin=[b"in"], timeout=10)
    with fails("unreachable"):
        transport.run("sleep 5", timeout=0.2)
    assert transport.run('ls "$TMPDIR/tidy 模型/spool"', timeout=10).stdout.count(b".sh") == 1  # this command's own
    assert not list((android.home / "tidy 模型/spool").iterdir())


def test_an_old_device_carries_on_after_its_workdir_is_removed(android, without_shell_v2, reach):
    transport = reach(android, scratch="$TMPDIR/removed")
    assert transport.run("rm -r $TMPDIR/removed", timeout=10).status == 0
    assert transport.run("echo hi", timeout=10).stdout == b"hi\n"


def test_an_old_device_needs_a_writable_workdir(android, without_shell_v2, reach, fails):
    with fails("unreachable", "workdir"):
        reach(android, scratch="/system/orch")

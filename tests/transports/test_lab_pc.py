"""Several devices behind one PC: one ssh connection, and turns to push."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orchestrator.devices.remote import sync
from orchestrator.transports.adb import server
from orchestrator.transports.ssh import gateway
from tests.support import eventually


@pytest.fixture
def pc(openssh, monkeypatch):
    monkeypatch.setattr(server, "DEFAULT_PORT", int(os.environ["ANDROID_ADB_SERVER_PORT"]))
    return openssh


@pytest.fixture
def behind(pc, reach, lab):
    return lambda device: reach(device, via=pc.url, identity_file=lab.client_key)


def connections_to(device):
    """The local address of each that is established."""
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return {row[1] for row in rows if row[2].endswith(f":{device.port:04X}") and row[3] == "01"}


def works(transport):
    return transport.run("echo hi", timeout=30).stdout == b"hi\n"


def test_one_connection_serves_all_is_made_again_once_and_closes_with_the_last(pc, behind, android, dropbear, fails):
    with ThreadPoolExecutor(4) as pool:
        *phones, board = pool.map(behind, [android, android, android, dropbear])
        (first,) = connections_to(pc)
        with fails("unreachable", "not attached"):
            behind("adb://ABSENT")
        assert all(pool.map(works, [*phones, board]))
        assert connections_to(pc) == {first}
        pc.cut_links()
        board.close()
        board = behind(dropbear)
        assert all(pool.map(works, [*phones, board]))
    (second,) = connections_to(pc)
    for phone in phones:
        phone.close()
    assert works(board)
    assert connections_to(pc) == {second} != {first}
    board.close()
    eventually(lambda: not connections_to(pc))


def test_a_frozen_pc_loses_its_connection_and_a_slow_device_does_not(pc, behind, android, fails, monkeypatch):
    phone = behind(android)
    first = connections_to(pc)
    with fails("unreachable"):
        phone.run("sleep 5", timeout=0.2)
    assert works(phone)
    assert connections_to(pc) == first
    monkeypatch.setattr(gateway, "_ANSWER_S", 0.2)
    pc.freeze()
    with fails("unreachable"):
        phone.run("true", timeout=0.2)
    eventually(lambda: not connections_to(pc))
    pc.thaw()
    assert works(phone)


def test_pushes_through_one_pc_take_turns(pc, project, start_device, lab, monkeypatch):
    push, under_way, counts = sync.Sync._push, set(), []

    def watched(self, *arguments):
        under_way.add(threading.get_ident())
        time.sleep(0.5)  # long enough for another to begin, if it could
        counts.append(len(under_way))
        listing = push(self, *arguments)
        under_way.remove(threading.get_ident())
        return listing

    monkeypatch.setattr(sync.Sync, "_push", watched)
    project.write("data", "content")
    devices = {name: start_device("android").entry for name in "abc"}
    defaults = {"via": pc.url, "identity_file": lab.client_key, "max_pushes": 1}
    results = project.run({"job": {"files": "data", "command": "cat data"}}, devices, defaults=defaults)
    assert [result.status for result in results] == ["ok"] * 3
    assert counts == [1, 1, 1]

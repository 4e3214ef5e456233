"""Batched packets and channels that are opened ahead of time must suit any server's settings."""

import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from paramiko.packet import Packetizer

from orchestrator.transports.ssh import bulk, session

DATA = os.urandom(12 << 20)


def arrives_whole(transport):
    printed = transport.run("sha256sum", stdin=[DATA], timeout=60).stdout
    return printed.split()[0].decode() == hashlib.sha256(DATA).hexdigest()


@pytest.mark.parametrize(
    "option", ["RekeyLimit=300K", "Ciphers=aes128-ctr", "Ciphers=aes256-gcm@openssh.com", "MaxSessions=1"]
)
def test_large_streams_arrive_one_after_another(option, start_device, reach):
    transport = reach(start_device("openssh", daemon_args=[f"-o{option}"]))
    assert all(arrives_whole(transport) for _ in range(3))


def test_a_server_that_allows_one_session_is_given_time_to_free_the_last(start_device, reach, monkeypatch):
    transport = reach(start_device("openssh", daemon_args=["-oMaxSessions=1"]))
    (chain,) = transport._idle
    last = chain.session.open_session()
    open_session = chain.session.open_session

    def free_once_refused():
        try:
            return open_session()
        finally:
            last.close()

    monkeypatch.setattr(chain.session, "open_session", free_once_refused)
    assert [transport.run("echo here", timeout=30).stdout for _ in range(10)] == [b"here\n"] * 10


def test_a_server_that_allows_no_session_says_so(start_device, reach, fails, monkeypatch):
    monkeypatch.setattr(session, "_PAUSES_S", [0])
    with fails("unreachable", "MaxSessions"):
        reach(start_device("openssh", daemon_args=["-oMaxSessions=0"])).run("true", timeout=30)


@pytest.mark.parametrize("knows_paramiko", [True, False])
def test_paramiko_builds_every_packet_only_if_it_has_changed(openssh, reach, monkeypatch, knows_paramiko):
    built, build = [], Packetizer._build_packet
    monkeypatch.setattr(Packetizer, "_build_packet", lambda self, data: built.append(len(data)) or build(self, data))
    if not knows_paramiko:
        monkeypatch.setattr(bulk, "_STATE", ("renamed",))
    assert arrives_whole(reach(openssh))
    assert (sum(built) < len(DATA)) == knows_paramiko


def test_runs_of_packets_count_towards_new_keys(openssh, reach, monkeypatch):
    keys, set_cipher = set(), Packetizer.set_outbound_cipher
    monkeypatch.setattr(Packetizer, "REKEY_BYTES", 3 << 20)
    monkeypatch.setattr(
        Packetizer, "set_outbound_cipher", lambda self, **new: keys.add(new["iv_out"]) or set_cipher(self, **new)
    )
    assert arrives_whole(reach(openssh))
    assert len(keys) > 1


def test_packets_of_every_length_are_padded_right(openssh, reach):
    pieces = [DATA[: (32 << 10) + extra] for extra in range(33)]
    assert reach(openssh).run("cat", stdin=pieces, timeout=60).stdout == b"".join(pieces)


def test_large_streams_arrive_side_by_side(openssh, dropbear, reach):
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(arrives_whole, [reach(openssh), reach(dropbear)] * 3))


def test_a_pause_may_outlast_the_servers_limit_on_idle_channels(start_device, reach):
    transport = reach(start_device("openssh", daemon_args=["-oChannelTimeout=*=3s"]))
    transport.run("true", timeout=30)
    time.sleep(4)
    assert transport.run("echo here", timeout=30).stdout == b"here\n"

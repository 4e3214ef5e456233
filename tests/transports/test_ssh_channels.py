"""Batched packets and channels that are opened ahead of time must suit any server's settings."""

import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

DATA = os.urandom(12 << 20)


def arrives_whole(transport):
    printed = transport.run("sha256sum", stdin=[DATA], timeout=60).stdout
    return printed.split()[0].decode() == hashlib.sha256(DATA).hexdigest()


@pytest.mark.parametrize("option", ["RekeyLimit=300K", "Ciphers=aes128-ctr", "MaxSessions=1"])
def test_large_streams_arrive_one_after_another(option, start_device, reach):
    transport = reach(start_device("openssh", daemon_args=[f"-o{option}"]))
    assert all(arrives_whole(transport) for _ in range(3))


def test_large_streams_arrive_side_by_side(openssh, dropbear, reach):
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(arrives_whole, [reach(openssh), reach(dropbear)] * 3))


def test_a_pause_may_outlast_the_servers_limit_on_idle_channels(start_device, reach):
    transport = reach(start_device("openssh", daemon_args=["-oChannelTimeout=*=3s"]))
    transport.run("true", timeout=30)
    time.sleep(4)
    assert transport.run("echo here", timeout=30).stdout == b"here\n"

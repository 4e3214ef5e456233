"""Moves the test process into a network of its own, where loopback is all there is."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

from tests.lab.host import Unavailable

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

_private_networks = set()


def become_root():
    """Give an ordinary user the right to make networks, as root of a user namespace. Child processes inherit it.

    The kernel allows this only while the process has one thread, which an xdist worker never has.
    """
    if sys.platform != "linux":
        raise Unavailable("the lab needs Linux namespaces")
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        return
    # A user namespace cannot be left, so first see in a child that the whole sequence is allowed.
    if (child := os.fork()) == 0:
        try:
            _enter_user_namespace(user, group)
            _unshare(CLONE_NEWNET)
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1] != 0:
        raise Unavailable("the lab needs root or unprivileged user namespaces")
    _enter_user_namespace(user, group)


def confine():
    """From here on, this thread and every thread or process that it starts can reach only each other."""
    become_root()
    _unshare(CLONE_NEWNET)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    _private_networks.add(os.readlink("/proc/thread-self/ns/net"))


def is_confined():
    return os.readlink("/proc/thread-self/ns/net") in _private_networks


def is_listening(port):
    try:
        socket.create_connection(("127.0.0.1", port), timeout=1).close()
    except OSError:
        return False
    return True


def _enter_user_namespace(user, group):
    _unshare(CLONE_NEWUSER)
    for name, setting in (("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1")):
        Path("/proc/self", name).write_text(setting)


def _unshare(flags):
    # os.unshare arrives in Python 3.12.
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        raise Unavailable(f"cannot make a private namespace: {os.strerror(ctypes.get_errno())}")

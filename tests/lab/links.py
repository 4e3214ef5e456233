"""Cuts another process's TCP connections without harming the process."""

import contextlib
import ctypes
import errno
import os
import socket
from pathlib import Path

SYS_PIDFD_GETFD = 438


def cut(pid, port):
    """Shut down every connection that `pid` has accepted on `port`. Both ends see the other hang up."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has exited, and its connections with it
        for entry in list(Path(f"/proc/{pid}/fd").iterdir()):
            if entry.is_socket() and (borrowed := _borrow_socket(pid, int(entry.name))):
                with borrowed:
                    if _is_connection_to(borrowed, port):
                        with contextlib.suppress(OSError):  # the other end hung up first
                            borrowed.shutdown(socket.SHUT_RDWR)


def _borrow_socket(pid, descriptor):
    process = os.pidfd_open(pid)
    copy = ctypes.CDLL(None, use_errno=True).syscall(SYS_PIDFD_GETFD, process, descriptor, 0)
    os.close(process)
    if copy >= 0:
        return socket.socket(fileno=copy)
    if (code := ctypes.get_errno()) == errno.EBADF:  # closed since it was listed
        return None
    raise OSError(code, os.strerror(code))


def _is_connection_to(sock, port):
    return (
        sock.family in (socket.AF_INET, socket.AF_INET6)
        and sock.getsockname()[1] == port
        and not sock.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
    )

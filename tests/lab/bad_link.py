"""A link to a lab device that is slow, or keeps being cut, or both."""

import contextlib
import math
import socket
import threading
import time
from pathlib import Path


class BadLink:
    """A TCP proxy. `entry` is the device's inventory entry, by way of it.

    It carries `rate` bytes a second each way. It is cut every `every_s` seconds, and whenever it has carried
    `every_bytes` since the last cut. After a `silent` cut, the device is never told that the host has gone.
    """

    def __init__(self, device, folder, *, rate=math.inf, every_s=None, every_bytes=math.inf, silent=False):
        self.every_bytes = every_bytes
        self.cuts = 0
        self.carried = 0
        self.on_cut = lambda: None
        self.on_carry = lambda direction, size: None
        self._rate = rate
        self._silent = silent
        self._target = device.port
        self._since_cut = 0
        self._free_at = {"up": 0, "down": 0}
        self._pairs = []
        self._sockets = []
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        self.entry = {**device.entry, "url": device.url.replace(f":{device.port}", f":{self.port}")}
        if known := device.entry.get("known_hosts"):
            copy = folder / f"known_hosts_{self.port}"
            copy.write_text(Path(known).read_text().replace(f":{device.port} ", f":{self.port} "))
            self.entry["known_hosts"] = str(copy)
        _start(self._accept)
        if every_s:
            _start(self._cut_every, every_s)

    def cut(self):
        with self._lock:
            self.cuts += 1
            self._since_cut = 0
            pairs, self._pairs = self._pairs, []
            self.on_cut()
            for host, device in pairs:
                _hang_up(host)
                if not self._silent:
                    _hang_up(device)

    def close(self):
        self._closed.set()
        for sock in [self._server, *self._sockets]:
            _hang_up(sock)
            sock.close()

    def _cut_every(self, seconds):
        while not self._closed.wait(seconds):
            self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                host, _ = self._server.accept()
                try:
                    pair = (host, socket.create_connection(("127.0.0.1", self._target)))
                except ConnectionError:  # The device is rebooting.
                    host.close()
                    continue
                for sock in pair:
                    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._lock:
                    self._pairs.append(pair)
                    self._sockets += pair
                _start(self._serve, pair)

    def _serve(self, pair):
        upward = _start(self._carry, pair, "up", *pair)
        self._carry(pair, "down", *reversed(pair))
        upward.join()
        if not self._silent:  # A long soak would otherwise run out of descriptors.
            for sock in pair:
                sock.close()

    def _carry(self, pair, direction, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 14):
                with self._lock:
                    # A sleep that overran is made up for, but an idle link saves up no more than that.
                    due = max(self._free_at[direction], time.monotonic() - 0.02) + len(data) / self._rate
                    self._free_at[direction] = due
                time.sleep(max(0, due - time.monotonic()))
                if pair not in self._pairs:  # What was on its way is lost.
                    break
                sink.sendall(data)
                with self._lock:
                    self.carried += len(data)
                    self._since_cut += len(data)
                    self.on_carry(direction, len(data))
                    if self._since_cut >= self.every_bytes:
                        self.cut()
        with self._lock:
            if pair in self._pairs:
                _hang_up(sink)
            else:  # Only closing it tells a host that is still writing.
                pair[0].close()


def _start(work, *args):
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def _hang_up(sock):
    with contextlib.suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)

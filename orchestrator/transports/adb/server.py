"""The adb server: where it is, and what it says about its phones."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from adbutils import AdbError, adb_path

from orchestrator.transports.adb.conversation import Conversation
from orchestrator.transports.operation import Operation, reason, unreachable

if TYPE_CHECKING:
    from orchestrator.transports.ssh.gateway import Gateway

DEFAULT_PORT = 5037
_DIAL_TIMEOUT = 5
_SOCKET_SPEC = re.compile(r"tcp:(?:\[?(?P<host>.+?)\]?:)?(?P<port>\d+)|local(?P<kind>filesystem|abstract):(?P<path>.+)")
_STARTING = threading.Lock()  # Phones connect in parallel, and one server is enough.


class Server(ABC):
    def __init__(self, place: str) -> None:
        self.place = place

    @abstractmethod
    def dial(self, operation: Operation) -> Conversation: ...

    @abstractmethod
    def close(self) -> None: ...

    def open(self, operation: Operation) -> Conversation:
        try:
            conversation = self.dial(operation)
        except OSError as error:
            message = f"cannot reach the adb server {self.place}: {reason(error)}"
            raise unreachable(message, "Run `adb start-server` on that machine.") from error
        operation.on_failure(conversation.close)
        return conversation

    def ask(self, question: str, operation: Operation) -> str:
        with self.open(operation) as conversation:
            conversation.request(question)
            return str(conversation.read_string_block())

    def phones(self, operation: Operation) -> dict[str, str]:
        """Each serial's state. adbutils' own list leaves out the phones that need attention."""
        rows = (line.partition("\t") for line in self.ask("host:devices", operation).splitlines())
        return {serial: "no permissions" if state.startswith("no permissions") else state for serial, _, state in rows}


class TunnelledServer(Server):
    """The server on another PC, reached through ssh."""

    def __init__(self, pc: str, gateway: Gateway) -> None:
        super().__init__(f"on {pc}")
        self._gateway = gateway

    def dial(self, operation: Operation) -> Conversation:
        return Conversation(self._gateway.tunnel("127.0.0.1", DEFAULT_PORT, operation))

    def close(self) -> None:
        self._gateway.close()


class DirectServer(Server):
    """The server that adb's own variables name, by default the one on this machine."""

    def __init__(self) -> None:
        env = os.environ.get
        host = env("ANDROID_ADB_SERVER_ADDRESS") or env("ANDROID_ADB_SERVER_HOST") or "127.0.0.1"
        spec = env("ADB_SERVER_SOCKET") or f"tcp:{host}:{env('ANDROID_ADB_SERVER_PORT') or DEFAULT_PORT}"
        match = _SOCKET_SPEC.fullmatch(spec)
        if not match or int(match["port"] or 0) > 65535:
            fix = "Set ADB_SERVER_SOCKET to tcp:HOST:PORT or localfilesystem:PATH, or unset it and its kin."
            raise unreachable(f"'{spec}' is not the address of an adb server", fix)
        super().__init__(f"at {spec}")
        self._host = match["host"] or "127.0.0.1"
        self._port = int(match["port"] or 0)
        self._path = f"\0{match['path']}" if match["kind"] == "abstract" else match["path"]
        self._listen_spec = spec if self._path else f"tcp:{self._port}"  # adb takes any named host for a remote one.

    def dial(self, operation: Operation | None = None) -> Conversation:
        if self._path:
            with socket.socket(socket.AF_UNIX) as unix:
                unix.connect(self._path)
                return Conversation(unix.dup())
        sock = socket.create_connection((self._host, self._port), _DIAL_TIMEOUT)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(None)
        return Conversation(sock)

    def close(self) -> None:
        """Nothing is held between commands, and the server is shared with other programs."""

    def is_running(self) -> bool:
        try:
            self.dial().close()
        except OSError:
            return False
        return True

    def start_if_ours(self, notify: Callable[[str], None], operation: Operation) -> None:
        """Start the server if it belongs on this machine and is not running."""
        if self._host not in ("127.0.0.1", "localhost", "::1"):
            return
        with _STARTING:
            if self.is_running():
                return
            try:
                adb = subprocess.Popen(
                    [adb_path(), "-L", self._listen_spec, "start-server"],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
                operation.on_failure(adb.kill)
                complaint = adb.communicate()[1].decode(errors="replace").strip()
            except (AdbError, OSError) as error:
                complaint = reason(error)
            if not self.is_running():
                fix = "Install Android's platform tools, and check that `adb start-server` works."
                raise unreachable(f"cannot start an adb server {self.place}: {complaint}", fix)
        notify(f"started an adb server {self.place}")

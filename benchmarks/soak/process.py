"""The `orch run` under test, through all its stops and resumptions."""

import signal
import subprocess
import sys
import time

import orchestrator

STOP_WITHIN_S = 120
# The lab's adbd always offers shell_v2, so it is hidden from orch for the phones that stand for older ones.
COMMAND = """
from orchestrator.__main__ import main
from orchestrator.transports.adb.phone import Phone

has_feature = Phone.has_feature
Phone.has_feature = lambda phone, *args: phone.serial not in {serials} and has_feature(phone, *args)
main()
"""


class Orch:
    def __init__(self, project, fleet):
        self.slowest_stop_s = 0
        self.broken_stderrs = 0
        self._folder = project.folder
        self._log = project.folder / "orch.log"
        self._argv = [sys.executable, "-c", COMMAND.format(serials=fleet.serials_without_shell_v2()), "run"]
        self._breaks_due = self._ignored_signals = self._unasked_stops = 0
        self._start()

    def is_finished(self):
        """A sweep that ends early is counted and resumed, so that the rest of the soak is not lost."""
        if self._process.poll() is None:
            return False
        if not (runs := orchestrator.list_runs()):
            sys.exit(f"orch did not start:\n{self._log.read_text()}")
        if runs[0].state == "finished":
            return True
        print(f"orch stopped unasked, with status {self._process.returncode}")
        self._unasked_stops += 1
        self.resume()
        return False

    def stop(self, number):
        begun = time.monotonic()
        self._process.send_signal(number)
        try:
            status = self._process.wait(STOP_WITHIN_S)
        except subprocess.TimeoutExpired:
            status = None
        if number != signal.SIGKILL:
            self.slowest_stop_s = max(self.slowest_stop_s, time.monotonic() - begun)
            if status != 130:
                print(f"{number.name} gave status {status}")
                self._ignored_signals += 1
        self.close()

    def resume(self):
        self.close()
        self._start("--resume", "latest")

    def break_stderr(self):
        """Its reader leaves. If it has left already, the next process writes to a full disk."""
        if self._reader.poll() is None:
            self._reader.kill()
            self._reader.wait()
            self.broken_stderrs += 1
        else:
            self._breaks_due += 1

    def close(self):
        self._process.kill()
        self._process.wait()
        self._reader.wait()

    def defects(self):
        return {
            "signals that did not stop orch in order": self._ignored_signals,
            "stops that nobody asked for": self._unasked_stops,
            "tracebacks": self._log.read_text().count("Traceback"),
        }

    def _start(self, *flags):
        with self._log.open("a") as log, open("/dev/full", "w") as full:
            self._reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log)
            with self._reader.stdin as pipe:
                stderr = full if self._breaks_due else pipe
                self._process = subprocess.Popen([*self._argv, *flags], cwd=self._folder, stdout=log, stderr=stderr)
        if self._breaks_due:
            self._breaks_due -= 1
            self.broken_stderrs += 1

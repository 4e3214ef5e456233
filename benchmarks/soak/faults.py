"""Which fault strikes when, and how."""

import itertools
import random
import signal
import time
from collections import Counter

from benchmarks.soak.process import Orch
from tests.faults.support import started

PERCENT = {
    "link cut": 54,
    "cut push": 11,
    "cut collection": 11,
    "reboot": 16,
    "adb server kill": 2,
    "SIGKILL": 2,
    "SIGINT": 1,
    "SIGTERM": 1,
    "broken stderr": 2,
}
# These lie in wait for a transfer or for the next process, so they must be set earlier to be sure of one.
WAITING = {"cut push", "cut collection", "broken stderr"}
STALL_S = 300


class Storm:
    def __init__(self, project, fleet, seed):
        self.orch = Orch(project, fleet)
        self.struck = Counter()
        self.ended_by_a_fault = Counter()  # A job may start again once for each time that its label is here.
        self._fleet = fleet
        self._dice = random.Random(seed)
        self._calm_until = 1
        self._begun = self._reported = time.monotonic()

    def rage(self, faults, jobs):
        """Returns when the sweep has finished, or has stalled."""
        try:
            for due, fault, name in self._schedule(faults, jobs):
                if not self._wait_for(max(due, self._calm_until)):
                    break
                self._strike(fault, name)
            else:
                self._wait_for(float("inf"))
        finally:
            self.orch.close()
        self.struck["cut push"], self.struck["cut collection"] = (self._fleet.cuts_made[way] for way in ("up", "down"))
        self.struck["broken stderr"] = self.orch.broken_stderrs

    def _schedule(self, count, jobs):
        """(jobs started, fault, device), in order. Faults near the end could find the sweep over."""
        rest = list((Counter(PERCENT) - Counter(list(PERCENT))).elements())
        mix = [*PERCENT, *self._dice.sample(rest, len(rest))]  # Even a short soak has one of each.
        names = list(self._fleet.devices)
        return sorted(
            (int(self._dice.random() * jobs * (0.7 if fault in WAITING else 0.93)), fault, self._dice.choice(names))
            for fault in itertools.islice(itertools.cycle(mix), count)
        )

    def _wait_for(self, due):
        """Returns whether the sweep is still running, once that many jobs have started."""
        starts, advanced = 0, time.monotonic()
        while not self.orch.is_finished():
            now = time.monotonic()
            if (counted := self._fleet.count_starts()) > starts:
                starts, advanced = counted, now
            if now - self._reported > 30:
                self._reported = now
                print(f"{now - self._begun:5.0f} s: {starts} jobs started, {self.struck.total()} faults")
            if starts >= due:
                return True
            if now - advanced > STALL_S:
                print(f"No job has started for {STALL_S} s.")
                break
            time.sleep(0.1)
        return False

    def _strike(self, fault, name):
        fleet, device = self._fleet, self._fleet.devices[name]
        self.struck[fault] += 1
        if fault == "link cut":
            fleet.links[name].cut()
        elif fault in ("cut push", "cut collection"):
            fleet.cuts_due["up" if fault == "cut push" else "down"] += 1
        elif fault == "reboot":
            fleet.note_escapees(device)
            device.sandbox.stop()
            self.ended_by_a_fault.update(started(device)[-1:])
            device.reboot()
        elif fault == "adb server kill":
            fleet.lab.adb_server.restart()
        elif fault == "broken stderr":
            self.orch.break_stderr()
        else:
            self._stop_and_resume(signal.Signals[fault])

    def _stop_and_resume(self, number):
        devices = self._fleet.devices.values()
        self.orch.stop(number)
        if number != signal.SIGKILL:  # A killed run's jobs are adopted, so they have no excuse to start again.
            self.ended_by_a_fault.update(label for device in devices for label in started(device)[-1:])
        self.orch.resume()
        # The next fault should find it at work. Each device may yet start one job that the last process sent.
        self._calm_until = self._fleet.count_starts() + len(devices) + 1

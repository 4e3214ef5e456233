"""One device of each kind and dialect, each behind a link that can be cut in the middle of a transfer."""

import threading
from collections import Counter
from functools import partial

from benchmarks.soak.jobs import ESCAPEE
from tests.faults.support import started
from tests.lab import KINDS
from tests.lab.bad_link import BadLink
from tests.lab.dialects import DIALECTS, options_for
from tests.support import workdir_of

LARGE = 600_000  # Only a large transfer moves this many bytes one way between two jobs' starts.


class Fleet:
    def __init__(self, lab, busybox, folder):
        self.lab = lab
        self.devices = {kind: lab.start(kind) for kind in KINDS}
        for name, dialect in DIALECTS.items():
            self.devices[name] = lab.start(dialect.kind, **options_for(dialect, lab.packages, busybox))
        self.links = {name: BadLink(device, folder) for name, device in self.devices.items()}
        self.cuts_due, self.cuts_made = Counter(), Counter()  # Both are by direction: "up" to a device, or "down".
        self.escapees = 0
        self._moved = Counter()
        self._lock = threading.Lock()
        for name, link in self.links.items():
            link.on_carry = partial(self._cut_if_due, name)

    def serials_without_shell_v2(self):
        return [f"127.0.0.1:{self.links[name].port}" for name, one in DIALECTS.items() if not one.has_shell_v2]

    def starts(self):
        """How often each job has started, by its label."""
        return Counter(label for device in self.devices.values() for label in started(device))

    def count_starts(self):
        return sum(log.read_bytes().count(b"\n") for log in map(_log_of, self.devices.values()) if log.exists())

    def note_escapees(self, device):
        """A reboot would hide the children that outlived their jobs. One may belong to the job that is running."""
        self.escapees += max(0, device.processes().count(ESCAPEE) - 1)

    def close(self):
        for link in self.links.values():
            link.close()

    def _cut_if_due(self, name, direction, size):
        log = _log_of(self.devices[name])
        transfer = (name, direction, log.exists() and log.stat().st_size)
        with self._lock:
            self._moved[transfer] += size
            if self._moved[transfer] < LARGE or self.cuts_made[direction] >= self.cuts_due[direction]:
                return
            self._moved[transfer] = 0
            self.cuts_made[direction] += 1
        self.links[name].cut()


def _log_of(device):
    return workdir_of(device) / "started"

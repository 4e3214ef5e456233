"""The host's side of `lease.sh`: one run at a time on a device, with no server."""

from __future__ import annotations

import getpass
import json
import os
import re
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from shlex import quote

from orchestrator.devices.remote.clocks import clocks_command
from orchestrator.devices.shell import ownership, script
from orchestrator.errors import DeviceError
from orchestrator.host import processes
from orchestrator.host.cache import key_of
from orchestrator.results.types import Facts
from orchestrator.transports.base import Transport

EXPIRY_S = 45
RENEW_S = 10
_TIMEOUT_S = 30


@dataclass(frozen=True)
class Holder:
    """Another run's entry."""

    name: str
    now: str  # This is the device's boot id and uptime.
    beat: str  # This is what `now` was when the holder last renewed.
    running: bool
    about: dict[str, object]

    def __str__(self) -> str:
        return f"{self.about.get('user', 'someone')}@{self.about.get('host', '?')} (run {self.run_id})"

    @property
    def run_id(self) -> str:
        return self.name.partition(".")[0]

    @property
    def is_gone(self) -> bool:
        (boot, _, now), (last_boot, _, last) = self.now.partition(" "), self.beat.partition(" ")
        with suppress(ValueError):
            if boot != "unknown" and float(last) and (boot != last_boot or float(now) - float(last) > EXPIRY_S):
                return True
        # A holder on this very host can be looked up, but a job that it left running keeps the device until it ends.
        pid = self.about.get("pid")
        return (
            not self.running
            and self.about.get("machine") == processes.machine()
            and isinstance(pid, int)
            and not processes.exists(pid)
        )


class Lease:
    """One for each name of a device, so that two names for one machine take turns as two runs do."""

    def __init__(self, transport: Transport, facts: Facts, run_id: str, device: str, *, awake: bool = False) -> None:
        """With `awake`, a phone is kept awake for as long as the lease is held."""
        self._transport = transport
        self._awake = awake and facts.os == "android"
        self._workdir = quote(facts.workdir)
        self.run_id = run_id
        self.name = f"{run_id}.{key_of(device)[:8]}"  # A resumed run gets the same name, and so takes its lease back.
        self.entry = ""  # Once the lease is taken, this is its path on the device.
        self.found_clocks_locked = False  # This is set if the login could not restore what an earlier job had locked.
        self._governors = quote(f"{facts.workdir}/state/governors")
        self._restore_clocks = clocks_command(facts.workdir, "restore")
        self._boot = ""
        self._set_up_in: str | None = None  # This is the boot in which the device's `setup` ran under this lease.
        # This has each holder's beat, and the time when we first saw it.
        self._watched: dict[str, tuple[str, float]] = {}

    @property
    def was_set_up(self) -> bool:
        return self._set_up_in is not None

    @property
    def is_set_up(self) -> bool:
        return self._set_up_in == self._boot

    def note_set_up(self) -> None:
        """The note is in the lease's entry, so a resumed run finds it unless another has held the device since."""
        if self.entry:
            write = f"write_in {quote(self.entry)} set-up echo {quote(self._boot)}"
            _call(self._transport, f"{_if_held(self.entry)} {write}; fi")
        self._set_up_in = self._boot

    def try_take(self, keep: Iterable[str] = ()) -> Holder | None:
        """Whoever is in the way. If nobody is and `entry` stays empty, the device has nowhere to write one.
        An answer that says none of these things raises `DeviceError`.

        Taking it ends the jobs that were left behind on the device, except those named in `keep`, and puts back
        the clocks and the sleep settings that a killed run left changed.
        """
        expired: dict[str, str] = {}
        about = about_this_process()
        while True:
            said = _call(
                self._transport,
                f"find_leases create {self._workdir}",
                *(f"expire {quote(name)} {quote(beat)}" for name, beat in expired.items()),
                f"take {self.name} {quote(json.dumps(about))}",
                'if [ -n "$entry" ]; then',
                self._clear_leftovers(keep),
                self._put_back("stay_awake" if self._awake else "let_sleep"),
                'name_boot; is_plain "$entry/set-up" && read -r boot <"$entry/set-up" && echo "set-up|$boot"',
                "fi",
            )
            self._note_taking(dict(re.findall(r"^(taken|clocks|boot|set-up)\|(.+)$", said, re.MULTILINE)))
            if blocked := re.search(r"^blocked\|(.+)$", said, re.MULTILINE):
                problem = f"another user's link is in the way of the lease {blocked[1]}"
                raise DeviceError("busy", problem, "Have its owner or root remove it, or start a new run.")
            holders = _holders(said)
            if not (self.entry or holders or re.search(r"^unwritable\|", said, re.MULTILINE)):
                fix = "Remove what is not orch's from the device's orch-lease folder, and check it with `orch doctor`."
                raise DeviceError("busy", "the device neither gave its lease nor said who holds it", fix)
            alive = [one for one in holders if one.name in expired or not self._has_expired(one)]
            if alive or not holders:
                return next(iter(alive), None)
            expired |= {one.name: one.beat for one in holders}

    def renew(self) -> bool:
        """Whether it is still held."""
        return bool(self.entry) and "renewed" in _call(self._transport, f"beat {quote(self.entry)} && echo renewed")

    def let_sleep(self) -> None:
        """`release` does this too."""
        if self._awake and self.entry:
            _call(self._transport, f"{_if_held(self.entry)} let_sleep; fi")

    def release(self, first: str = "", first_s: float = 0) -> None:
        """`first` is shell text to save a round trip for, and `first_s` the time that it may take."""
        entry = self.entry
        self.entry = ""
        lines = [
            _if_held(entry),
            self._clear_leftovers(()),
            f"[ ! -e {quote(entry)}/running ] || rm {quote(entry)}/running",  # A killed supervisor leaves this behind.
            self._put_back("let_sleep"),
            f"rm -rf {quote(entry)}; fi",
        ]
        if first or entry:
            _call(self._transport, first, *(lines if entry else []), timeout=_TIMEOUT_S + first_s)

    def _note_taking(self, said: dict[str, str]) -> None:
        self.entry = said.get("taken", "")
        self.found_clocks_locked = "clocks" in said
        if self.entry:
            self._boot = said.get("boot", "")
            self._set_up_in = said.get("set-up")

    def _put_back(self, then: str) -> str:
        return f"[ -e {self._governors} ] && is_idle && ! {self._restore_clocks} && echo 'clocks|locked'; {then}"

    def _clear_leftovers(self, keep: Iterable[str]) -> str:
        return f"clear_leftovers {self._workdir} {self.name} {quote(' '.join(keep))}"

    def _has_expired(self, holder: Holder) -> bool:
        """Where the device has no uptime to go by, a beat that does not change while we watch it has stopped."""
        if holder.name not in self._watched or self._watched[holder.name][0] != holder.beat:
            self._watched[holder.name] = holder.beat, time.monotonic()
        return holder.is_gone or time.monotonic() - self._watched[holder.name][1] > EXPIRY_S


def current_holder(transport: Transport, facts: Facts) -> Holder | None:
    """Changes nothing on the device."""
    holders = _holders(_call(transport, f"find_leases look {quote(facts.workdir)}", "list_others none"))
    return next((holder for holder in holders if not holder.is_gone), None)


def about_this_process() -> dict[str, object]:
    return {"user": _user(), "host": socket.gethostname(), "machine": processes.machine(), "pid": os.getpid()}


def _if_held(entry: str) -> str:
    return f"leases={quote(entry.rpartition('/')[0])}; if is_entry {quote(entry)}; then"


def _call(transport: Transport, *lines: str, timeout: float = _TIMEOUT_S) -> str:
    functions = script("tools.sh") + ownership() + script("lease.sh") + script("upkeep.sh")
    text = functions + "\n".join(["{", *lines, "} </dev/null", ""]).encode(errors="surrogateescape")
    return transport.run("sh -s lease", stdin=[text], timeout=timeout).stdout.decode(errors="replace")


def _holders(said: str) -> list[Holder]:
    holders = []
    for name, now, beat, running, text in re.findall(
        r"^held\|([\w.-]+)\|(.*?)\|(.*?)\|(yes|no)\|(.*)$", said, re.MULTILINE
    ):
        about = None
        with suppress(ValueError):  # The holder's file may be half written.
            about = json.loads(text)
        holders.append(Holder(name, now, beat, running == "yes", about if isinstance(about, dict) else {}))
    return holders


def _user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid {os.getuid()}"

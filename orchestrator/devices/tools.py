"""What a device's shell tools can do. `tools.sh` tries them once for each link, and the scripts go by its answers."""

from __future__ import annotations

import re
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from shlex import quote

from orchestrator.errors import JobError

ESSENTIAL = ("cat", "cp", "grep", "ls", "mkdir", "mv", "rm", "sed", "sleep", "tail", "tar", "xargs")
# Each command that can hash files, best first, and the algorithm that it uses.
HASHERS = {"sha256sum": "sha256", "shasum": "sha1", "sha1sum": "sha1", "md5sum": "md5"}
_OPTIONAL = ("chmod", "taskset", "touch", *HASHERS)
LARGE_MEMBER = 1 << 31  # toybox's tar, up to Android 10, keeps a member's size in a signed 32-bit number.
_PAST_32_BITS = datetime(2040, 6, 15)
INSTALL_IT = "Enable it in the device's busybox or toybox, or put a static busybox on its PATH."


@dataclass(frozen=True)
class Tools:
    missing: frozenset[str] = frozenset()
    setsid_stays: bool = True  # Android 11's returns at once, and leaves the command running in another process.
    head_counts_bytes: bool = True
    ls_shows_dates: bool = True
    ls_masks_names: bool = True  # With -q it prints a question mark for each odd character.
    find_describes_files: bool = False  # This takes -printf, which busybox and older toybox lack.
    tar_takes_large_members: bool = True
    dump: str = "od"  # This is how `tools.sh` shows a file's first bytes.
    machine: str = ""  # This is the kernel's architecture, which may not be the userland's.
    python_modules: tuple[str, ...] = ()  # These are the runtimes' modules that its Python has.

    @property
    def hasher(self) -> str | None:
        return next((name for name in HASHERS if name not in self.missing), None)

    @property
    def can_resume(self) -> bool:
        """Whether it can complete a file of which it has the start, and then check it."""
        return self.hasher is not None and not self.missing & {"chmod", "touch"}

    def require(self, *names: str, why: str) -> None:
        if lacking := [name for name in names if name in self.missing]:
            raise JobError("missing-tool", f"the device has no {', '.join(lacking)}, which {why}", INSTALL_IT)

    def require_essentials(self) -> None:
        self.require(*ESSENTIAL, why="orch needs for any job")

    def settings(self) -> bytes:
        """The lines to put in front of a script that must choose its methods."""
        methods = {
            "detach_by": "setsid" if self.setsid_stays else "job-control",
            "cut_logs": "yes" if self.head_counts_bytes else "no",
            "ls_dates": "yes" if self.ls_shows_dates else "no",
            "ls_mask": "q" if self.ls_masks_names else "",
            "describe_by": "find" if self.find_describes_files else "ls",
            "hasher": self.hasher or "",
            "dump_by": self.dump,
        }
        return "".join(f"{name}={quote(value)}\n" for name, value in methods.items()).encode()


def probe_settings() -> str:
    """What `tools.sh` is to look for, and the header of an empty file for it to show to tar.

    A tar that keeps a size in 32 bits keeps a date in them too. The date is what is tried, since a large size with no
    content behind it would keep such a tar busy for ever.
    """
    member = tarfile.TarInfo("late")
    member.mtime = int(_PAST_32_BITS.timestamp())
    header = "".join(f"\\{byte:03o}" for byte in member.tobuf(tarfile.GNU_FORMAT))
    return f"wanted={quote(' '.join([*ESSENTIAL, *_OPTIONAL]))}\nlate_header={quote(header)}\n"


def parse_tools(raw: Mapping[str, str]) -> Tools:
    return Tools(
        missing=frozenset(raw.get("lacks", "").split()),
        setsid_stays=raw.get("setsid_status") == "7",
        head_counts_bytes=raw.get("head_bytes") == "a",
        # Between the mode and the name, all but a date is a plain number.
        ls_shows_dates=not all(word.isdecimal() for word in raw.get("ls_row", "").split()[1:-1]),
        ls_masks_names=raw.get("ls_masked") == "/",
        find_describes_files=bool(re.fullmatch(r"\d+ \d+ [\d.]+ /", raw.get("find_row", ""))),
        # Newer toybox lists nothing when the header reaches it in pieces, so only a wrong year counts against a tar.
        tar_takes_large_members=not raw.get("tar_row") or str(_PAST_32_BITS.year) in raw["tar_row"],
        dump=raw.get("dump_by", "none"),
        machine=raw.get("machine", ""),
        python_modules=tuple(raw.get("modules", "").split()),
    )

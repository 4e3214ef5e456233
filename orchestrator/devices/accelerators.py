"""What a backend says about an NPU: what it needs, and how to recognise it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import filter as matching

from orchestrator import registry
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.errors import InputError, suggest


@dataclass(frozen=True, eq=False)
class Accelerator:
    """Where two rows drive the same chip, the one that its backend lists first is preferred."""

    name: str
    chips: tuple[str, ...]  # They are spelt as devices spell them, in lower case.
    platforms: tuple[str, ...]  # Each is OS/ABI, in the words of `Facts`.
    loads: tuple[str, ...] = ()  # The kit's benchmark program opens these libraries by name to reach it.
    ddk: tuple[str, ...] = ()  # These are the vendor's libraries, written as "A or B" where either will do.
    env: Mapping[str, str] = field(default_factory=dict)
    setup: tuple[str, ...] = ()  # These shell lines run before the job's variables are set.
    needs_root: bool = False
    int8_only: bool = False
    driver_nodes: tuple[str, ...] = ()  # They are globs, and the first one shows that the NPU is there.
    driver_versions: Mapping[str, str] = field(default_factory=dict)  # How the right version starts, for each chip.
    driver_version_command: str | None = None  # It prints a text that ends with the version.
    families: Mapping[str, str] = field(default_factory=dict)  # The chip behind a name that it shares with others.
    is_card: bool = False  # It plugs into any host, so the host's chip says nothing about it.
    # The toolchain that a step needs to build for it, by the step's name, where that is not the step's usual one.
    toolchains: Mapping[str, str] = field(default_factory=dict)

    def chip_of(self, soc: str | None) -> str | None:
        """Which of this row's chips a device with that SoC would have."""
        chips = (self.families.get(word, word) for word in _words(soc))
        return next((chip for chip in chips if chip in self.chips), None)

    def is_present(self, soc: str | None, nodes: Sequence[str]) -> bool:
        """The chip's own name is proof. A card, or a family in which some chips have no NPU, needs the driver too."""
        if any(word in self.chips for word in _words(soc)):
            return True
        has_driver = any(matching(nodes, pattern) for pattern in self.driver_nodes[:1])
        return has_driver and (self.is_card or self.chip_of(soc) is not None)


def _words(soc: str | None) -> list[str]:
    """Whole words, because an rv1126b is not an rv1126. "Kirin 990" is one word."""
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z]) (?=\d)", "", (soc or "").lower()))


def find_accelerator(name: str) -> Accelerator:
    rows = registry.accelerators()
    word = name.strip().lower()
    if word in rows:
        return rows[word]
    # Users often name the vendor or the chip instead.
    meant = [row.name for row in rows.values() if word in row.name.split("_") or row.chip_of(word)]
    fix = "Did you mean " + " or ".join(f"'{one}'" for one in meant) + "?" if meant else suggest(word, rows)
    raise InputError(f"unknown accelerator '{name}'", fix)


def equip(bundle: Bundle, accelerator: Accelerator) -> None:
    """Add what the accelerator needs. Its variables go first, so that everyone else's win."""
    bundle.env[:0] = accelerator.env.items()
    bundle.setup[:0] = accelerator.setup
    bundle.loads += [name for name in accelerator.loads if name not in bundle.loads]

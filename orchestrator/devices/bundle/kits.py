"""From a kit to the files for one device: the user's own, and those that a backend picks out of its vendor's trees."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from orchestrator import registry
from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.bundle.files import Tree, gather
from orchestrator.errors import InputError
from orchestrator.results.types import Facts
from orchestrator.spec.inventory import Kit


class Platform(NamedTuple):
    """The facts of a device that decide which files it gets."""

    os: str
    abi: str | None
    soc: str | None


@dataclass(frozen=True)
class KitLayout:
    """A vendor's folder that holds files for many kinds of device, such as a build tree."""

    program: str  # This is the benchmark in it, which loads an accelerator's libraries.
    recognises: Callable[[Path], bool]  # It may raise `InputError` for a folder that is the vendor's, but unusable.
    # From the recognised folders and the kit's other files, it gives the files to add for one device.
    pick: Callable[[Sequence[Path], Tree, Platform, Accelerator | None], Tree]


@dataclass(frozen=True)
class _Contents:
    own: Tree  # These come from `files` and from plain folders, and every device gets them.
    roots: dict[KitLayout, list[Path]]


def kit_layouts() -> list[KitLayout]:
    return [backend.kit_layout for backend in registry.backends() if backend.kit_layout]


def check_kit(kit: Kit) -> Tree:
    """The files that every device gets. Raises `InputError`, with its place in the inventory."""
    return dict(_contents(kit).own)


def pick_kit(kit: Kit, facts: Facts, accelerator: Accelerator | None) -> Tree:
    """All of the kit's files for this device."""
    return dict(_pick(kit, Platform(facts.os, facts.abi, facts.soc), accelerator))


@lru_cache(maxsize=256)
def _contents(kit: Kit) -> _Contents:
    roots: dict[KitLayout, list[Path]] = {}
    loose: list[Path] = []
    with kit.blame("root"):
        for root in kit.root:
            if not os.access(root, os.R_OK | os.X_OK):
                raise InputError(f"cannot read {root}", "Fix its permissions.")
            if layout := next((layout for layout in kit_layouts() if layout.recognises(root)), None):
                roots.setdefault(layout, []).append(root)
            else:
                loose += sorted(root.iterdir())
        own = gather(loose)
    with kit.blame("files"):
        return _Contents(own | gather(kit.files), roots)


@lru_cache(maxsize=256)
def _pick(kit: Kit, platform: Platform, accelerator: Accelerator | None) -> Tree:
    contents = _contents(kit)
    picked: Tree = {}
    for layout, roots in contents.roots.items():
        picked |= layout.pick(roots, contents.own, platform, accelerator)
    return picked | contents.own

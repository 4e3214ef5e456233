"""Names that users give to runs. Each is a small file in the store, so the database keeps its format."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from orchestrator.errors import InputError, suggest

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_RUN_IDS = re.compile(r"(\d{8}-\d{6}-[0-9a-f]{6}\s*)+")
_LARGEST_BYTES = 1 << 20
_ALREADY_A_RUN = re.compile(r"latest|\d{1,8}|\d{8}-\d{0,6}|\d{8}-\d{6}-[0-9a-f]{0,6}", re.IGNORECASE)


class Names:
    """A name's file has one id on each line: the run, then the reruns that are folded into it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, name: str) -> list[str]:
        """The list is empty if nothing has this name. A file that holds anything but runs' ids is the user's own."""
        if not _NAME.fullmatch(name):
            return []
        try:
            with (self._folder / name).open(errors="replace") as file:
                text = file.read(_LARGEST_BYTES)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return []
        return text.split() if _RUN_IDS.fullmatch(text) else []

    def all(self) -> dict[str, list[str]]:
        return {path.name: run_ids for path in sorted(self._folder.glob("*")) if (run_ids := self.get(path.name))}

    def set(self, name: str, run_ids: Sequence[str]) -> None:
        if not _NAME.fullmatch(name):
            fix = "Use up to 64 letters, digits, dots, dashes and underscores, and start with a letter or a digit."
            raise InputError(f"'{name}' cannot name a baseline", fix)
        if _ALREADY_A_RUN.fullmatch(name):
            problem = f"'{name}' cannot name a baseline, because it reads as `latest` or the start of a run's id"
            raise InputError(problem, "Choose another name, such as release-2.")
        if os.path.lexists(self._folder / name) and not self.get(name):
            raise InputError(f"{self._folder / name} exists, and is no baseline", "Move it, or choose another name.")
        self._folder.mkdir(exist_ok=True)
        # It is renamed into place, so that a run which starts meanwhile never reads half of it.
        draft = self._folder / f".{secrets.token_hex(4)}"
        draft.write_text("".join(f"{run_id}\n" for run_id in run_ids))
        draft.replace(self._folder / name)

    def remove(self, name: str) -> None:
        known = self.all()
        if name not in known:
            raise InputError(f"no baseline is named '{name}' in {self._folder.parent}", suggest(name, known))
        (self._folder / name).unlink(missing_ok=True)

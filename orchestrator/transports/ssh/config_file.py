"""Splits an OpenSSH config file, and the files that it includes, into lines and words."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

_MAX_DEPTH = 16  # OpenSSH takes includes that go deeper than this for a loop.
_DIRECTIVE = re.compile(r"([^\s=]*)\s*=?\s*(.*)")
_PIECE = re.compile(r"""\\(?P<escaped>["'\\ ])|(?P<quote>["'])(?P<quoted>(?:\\.|[^\\])*?)(?P=quote)|(?P<plain>.)""")


class ConfigError(Exception):
    """The config cannot be followed. The text says why."""

    def __init__(self, cause: str, fix: str = "Correct that file.") -> None:
        super().__init__(cause)
        self.fix = fix


@dataclass(frozen=True)
class Line:
    """One directive. For an `Include`, `included` has the lines of each file that it names."""

    where: str
    keyword: str
    text: str
    included: tuple[Lines, ...] = ()

    def words(self) -> list[str]:
        """The arguments, without their quotes and the comment. Unlike a shell, ssh keeps most backslashes."""
        words = [""]
        for piece in _PIECE.finditer(self.text):
            plain = piece["plain"]
            if plain == "#" and not words[-1]:
                break
            if plain in ('"', "'"):
                raise ConfigError(f"{self.where}: a quote is not closed")
            if plain in (" ", "\t"):
                words.append("")
            else:
                words[-1] += plain or piece["escaped"] or re.sub(r"""\\(["'\\])""", r"\1", piece["quoted"])
        return [word for word in words if word]


Lines = tuple[Line, ...]


def ssh_folder() -> Path:
    return Path.home() / ".ssh"


def read_lines(path: Path, depth: int = _MAX_DEPTH) -> Lines:
    """A file that does not exist has no lines."""
    if not depth:
        raise ConfigError("its includes form a loop")
    try:
        text = os.fsdecode(path.read_bytes()) if path.is_file() else ""
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}", "Correct its permissions.") from error
    lines = []
    for number, raw in enumerate(text.split("\n"), 1):
        directive = _DIRECTIVE.match(raw.strip())
        if directive and directive[0] and not directive[0].startswith("#"):
            line = Line(f"{path} line {number}", directive[1].lower(), directive[2])
            if line.keyword == "include":
                line = replace(line, included=tuple(read_lines(file, depth - 1) for file in _included_files(line)))
            lines.append(line)
    return tuple(lines)


def every_line(lines: Lines) -> Iterator[Line]:
    """The lines of every block and every included file, whichever hosts they apply to."""
    for line in lines:
        yield line
        for included in line.included:
            yield from every_line(included)


def _included_files(line: Line) -> Iterator[Path]:
    for word in line.words():
        pattern = os.path.join(glob.escape(str(ssh_folder())), os.path.expanduser(word))
        yield from map(Path, sorted(glob.glob(pattern)))

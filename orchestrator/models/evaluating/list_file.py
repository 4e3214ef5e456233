"""A list of `PATH LABEL` lines, as scripts, editors and spreadsheets save one."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from orchestrator.errors import InputError
from orchestrator.models.data.images import SUFFIXES
from orchestrator.spec.text import read_text

MAX_BYTES = 256 << 20
SAMPLE_SUFFIXES = (*SUFFIXES, ".npy")

_QUOTES = "\"'\u201c\u201d\u2018\u2019"
_GAP = r"\s,;\uff0c\uff1b"
# A path may hold spaces and commas, so it is known by its ending. A label may hold them too, as class names do.
_ENTRY = re.compile(
    rf"(.*(?:{'|'.join(map(re.escape, SAMPLE_SUFFIXES))}))[{_QUOTES}]?(?:[{_GAP}]+(.*))?", re.IGNORECASE
)
_IGNORED = re.compile(rf"#.*|sep=.|[{_GAP}\x1a]*")
# numpy.savetxt writes 3 as 3.000e+00. What follows the number is another column, such as the class's name.
_NUMBERED = re.compile(rf"([+-]?\d{{1,18}}(?:\.\d*)?(?:[eE][+-]?\d\d?)?)[{_QUOTES}]?(?:[{_GAP}]+[^-+.\d{_GAP}].*)?")
_FORM = f"Write PATH LABEL on each line. A path ends in one of {', '.join(SAMPLE_SUFFIXES)}."


class Entry(NamedTuple):
    line: int
    file: Path
    label: str  # It is empty if the line has none.


def read_list(path: Path) -> list[Entry]:
    """Relative paths start from the list's own folder."""
    entries = list(_entries(path))
    numbers = [_whole_number_in(entry.label) for entry in entries]
    if not all(numbers):  # One name among others may well start with a number.
        return entries
    return [entry._replace(label=number) for entry, number in zip(entries, numbers, strict=True)]


def _whole_number_in(label: str) -> str:
    """It is empty unless the label's first column is one."""
    found = _NUMBERED.fullmatch(label)
    return str(int(number)) if found and (number := Decimal(found[1])) == int(number) else ""


def _entries(path: Path) -> Iterator[Entry]:
    may_be_header = True
    for number, text in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        line = re.sub("[\ufeff\u200b]", "", text).strip()
        if _IGNORED.fullmatch(line):
            continue
        if entry := _ENTRY.fullmatch(line):
            label = re.sub(r"(?<!\S)#.*", "", unicodedata.normalize("NFKC", entry[2] or "")).strip(f"{_QUOTES} \t,;")
            yield Entry(number, _find(path, number, entry[1]), label)
        elif not may_be_header or re.search(r"[\d./\\]", line):
            raise InputError(f"{path}:{number}: {line[:60]!r} names no image or .npy file", _FORM)
        may_be_header = False


def _find(listing: Path, line: int, written: str) -> Path:
    """Windows writes backslashes, macOS takes accents apart, and a spreadsheet doubles quotes inside quotes."""
    bare = os.path.expanduser(written.lstrip(_QUOTES).replace('""', '"').replace("\\", "/"))
    for name in (written, bare, unicodedata.normalize("NFC", bare), unicodedata.normalize("NFD", bare)):
        if os.path.isfile(file := listing.parent / name):
            return file
    fix = "Correct the line. A relative path starts from the list's own folder."
    raise InputError(f"{listing}:{line}: there is no file {listing.parent / bare}", fix)

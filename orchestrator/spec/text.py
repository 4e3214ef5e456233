"""Text files, in the encodings that editors save them in."""

from __future__ import annotations

import codecs
from pathlib import Path

from orchestrator.errors import InputError

_BOMS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def read_text(path: Path, limit: int) -> str:
    """Read UTF-8, UTF-16 or GBK with any line ending, refusing more than `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path and its permissions.") from error
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20} MB", "Check that this is the right file.")
    for encoding in _likely_encodings(data):
        try:
            return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            continue
    raise InputError(f"{path} is not text in UTF-8, UTF-16 or GBK", "Save it as UTF-8.")


def _likely_encodings(data: bytes) -> list[str]:
    for bom, encoding in _BOMS.items():
        if data.startswith(bom):
            return [encoding]
    if b"\0" in data[:2]:
        return ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    return ["utf-8", "gb18030"]

"""Text files, in the encodings that editors save them in."""

from __future__ import annotations

from pathlib import Path

from orchestrator.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "gb18030"]
# UTF-16 with no BOM has a zero in its first character. Short texts in other encodings are mistaken for it otherwise.
_BY_FIRST_ZERO = {0: ["utf_16_be"], 1: ["utf_16_le"]}


def read_text(path: Path, limit: int) -> str:
    """Read UTF-8, UTF-16 or GBK with any line ending, refusing more than `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path and its permissions.") from error
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20} MB", "Check that this is the right file.")
    return _decode(data, path).replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes, path: Path) -> str:
    if data.isascii() and 0 not in data[:2]:  # Most files are, and they need not wait for the library's import.
        return data.decode("ascii")
    from charset_normalizer import from_bytes

    # The library scores a sample as prose, which YAML and lists of numbers are not. With no sample, valid UTF-8 wins.
    encodings = _BY_FIRST_ZERO.get(data[:2].find(0), _ENCODINGS)
    text = from_bytes(data, cp_isolation=encodings, steps=1, chunk_size=0, preemptive_behaviour=False).best()
    if text is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or GBK", "Save it as UTF-8.")
    return str(text)

"""Hiding secret values in text and in streams, also in the spellings that programs commonly give them."""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

STARS = b"***"
_NO_ACCIDENT = 8  # This many bytes do not turn up by chance among figures or in binary data.
_SHORTEST = 4


def can_be_masked(value: bytes) -> bool:
    """Hiding a shorter one would also hide ordinary output, and could change a figure that is read from it."""
    return len(value.strip()) >= (_NO_ACCIDENT if re.fullmatch(rb"[\d\W]*", value) else _SHORTEST)


class Mask:
    def __init__(self, values: Iterable[str] = ()) -> None:
        spellings = {one for value in values for one in _spellings(value) if can_be_masked(one)}
        self._spellings = sorted(spellings, key=len, reverse=True)  # Of two that start alike, the longer must win.
        self._pattern = re.compile(b"|".join(map(re.escape, self._spellings)) or b"(?!)")
        self.longest = max(map(len, spellings), default=0)

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def text(self, text: str) -> str:
        return self._pattern.sub(STARS, text.encode(errors="replace")).decode(errors="replace") if self else text

    @contextmanager
    def stream(self, write: Callable[[bytes], object], *, binary: bool = False) -> Iterator[Callable[[bytes], None]]:
        """Gives a function that passes bytes on to `write`. It holds back only what may be the start of a secret.

        Binary data keeps its length, so that whatever reads it still finds each part in its place.
        """
        held = b""

        def stars_for(match: re.Match[bytes]) -> bytes:
            if not binary:
                return STARS
            return b"*" * len(match[0]) if len(match[0]) >= _NO_ACCIDENT else match[0]

        def receive(data: bytes) -> None:
            nonlocal held
            data = held + data
            end = self._settled(data)
            held = data[end:]
            write(self._pattern.sub(stars_for, data[:end]))

        yield receive
        write(self._pattern.sub(stars_for, held))

    def _settled(self, data: bytes) -> int:
        """How many of these bytes are masked the same way whatever follows them."""
        end = min((_unfinished_from(data, one) for one in self._spellings), default=len(data))
        around = (match for match in self._pattern.finditer(data) if match.start() < end < match.end())
        return end if end == len(data) else next((match.start() for match in around), end)


NO_MASK = Mask()


def _unfinished_from(data: bytes, spelling: bytes) -> int:
    """Where the data's end begins to spell it, without finishing. Else the data's length."""
    start = max(-1, len(data) - len(spelling))
    while (start := data.find(spelling[0], start + 1)) >= 0:
        if spelling.startswith(data[start:]):
            return start
    return len(data)


def _spellings(value: str) -> Iterator[bytes]:
    raw = os.fsencode(value)
    yield raw
    yield from map(bytes.strip, raw.splitlines())  # A key's lines may be printed apart, or with other endings.
    for escaped in (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value)):
        yield os.fsencode(escaped[1:-1])
    yield from (text.encode() for text in (quote(raw), quote(raw, safe=""), quote_plus(raw)))
    yield from (raw.replace(b"'", in_a_shell) for in_a_shell in (b"'\\''", b"'\"'\"'"))
    if len(raw) >= _NO_ACCIDENT:
        # In base64, as in an Authorization header, a value is spelt in one of three ways, by where it starts.
        for skipped in range(3):
            encoded = base64.b64encode(bytes(skipped) + raw)
            yield encoded[(0, 2, 3)[skipped] : (skipped + len(raw)) * 4 // 3]

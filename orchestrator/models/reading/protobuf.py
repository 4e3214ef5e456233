"""Reads protobuf messages in place.

The generated classes copy every weight into memory, and Paddle's come only with its framework. This reads a model's
structure from a memory map, so that a 2 GB model costs no more to open than a small one.
"""

from __future__ import annotations

import mmap
from collections import defaultdict
from pathlib import Path

_VARINT = 0
_FIXED64 = 1
_BYTES = 2
_FIXED32 = 5


class Malformed(ValueError):
    """A reader raises this for a file that is not of its format."""


def mapped(path: Path) -> memoryview:
    """A file's bytes, read from disk only where they are looked at."""
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b"")


class Message:
    """One message's fields, by number. Nested messages are parsed when asked for."""

    def __init__(self, data: memoryview) -> None:
        self._fields: dict[int, list[int | memoryview]] = defaultdict(list)
        position = 0
        while position < len(data):
            tag, position = _varint(data, position)
            number = tag >> 3
            kind = tag & 7
            if number == 0 or kind not in (_VARINT, _FIXED64, _BYTES, _FIXED32):
                raise Malformed("it is not protobuf")
            if kind == _VARINT:
                value, position = _varint(data, position)
                self._fields[number].append(value)
                continue
            size, position = _varint(data, position) if kind == _BYTES else (8 if kind == _FIXED64 else 4, position)
            if position + size > len(data):
                raise Malformed("it is cut short")
            self._fields[number].append(data[position : position + size])
            position += size

    @classmethod
    def from_file(cls, path: Path) -> Message:
        return cls(mapped(path))

    def has(self, number: int) -> bool:
        return bool(self._fields.get(number))

    def messages(self, number: int) -> list[Message]:
        return [Message(chunk) for chunk in self._chunks(number)]

    def message(self, *path: int) -> Message:
        """The message at this path of field numbers; an empty one if it is absent."""
        found = self
        for number in path:
            found = Message((found._chunks(number) or [memoryview(b"")])[-1])
        return found

    def texts(self, number: int) -> list[str]:
        return [bytes(chunk).decode(errors="replace") for chunk in self._chunks(number)]

    def text(self, number: int) -> str:
        return (self.texts(number) or [""])[-1]

    def integers(self, number: int) -> list[int]:
        """A repeated signed integer, packed or not."""
        values = []
        for field in self._fields.get(number, []):
            if isinstance(field, int):
                values.append(field)
                continue
            position = 0
            while position < len(field):
                value, position = _varint(field, position)
                values.append(value)
        return [value - (1 << 64) if value >= 1 << 63 else value for value in values]

    def integer(self, number: int) -> int:
        return (self.integers(number) or [0])[-1]

    def _chunks(self, number: int) -> list[memoryview]:
        chunks = [field for field in self._fields.get(number, []) if isinstance(field, memoryview)]
        if len(chunks) < len(self._fields.get(number, [])):
            raise Malformed("it holds another kind of message")
        return chunks


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise Malformed("it is cut short" if position + 10 > len(data) else "it is not protobuf")

"""Reads flatbuffer tables in place. A field's number is its position in the schema, from 0."""

from __future__ import annotations

import struct
from typing import Any

from orchestrator.models.reading.protobuf import Malformed

_MOST_READINGS = 16  # Each byte may be read this often, on average.


def read_number(data: memoryview, position: int, code: str) -> int:
    """The little-endian integer at `position`; `code` is its type, as `struct` spells it."""
    if not 0 <= position <= len(data) - struct.calcsize(f"<{code}"):
        raise Malformed("it is cut short or damaged")
    value: int = struct.unpack_from(f"<{code}", data, position)[0]
    return value


class _Allowance:
    """Many offsets may lead to one vector, so a few kB can describe billions of elements. Real files share little."""

    def __init__(self, size: int) -> None:
        self._left = _MOST_READINGS * size

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise Malformed("it is damaged, and leads to the same data again and again")


class Table:
    def __init__(self, data: memoryview, pointer: int = 0, allowance: _Allowance | None = None) -> None:
        """The table that the offset at `pointer` leads to; by default, the root."""
        self._data = data
        self._allowance = allowance or _Allowance(len(data))
        self._start = self._follow(pointer)
        self._vtable = self._start - read_number(data, self._start, "i")

    def integer(self, number: int, code: str = "i") -> int:
        field = self._field(number)
        return 0 if field is None else read_number(self._data, field, code)

    def longs(self, number: int) -> list[int]:
        return self.numbers(number, "q")

    def numbers(self, number: int, code: str) -> list[Any]:
        """A vector whose elements have the type that `struct` spells as `code`."""
        items = self._items(self._field(number), struct.calcsize(f"<{code}"))
        return list(struct.unpack_from(f"<{len(items)}{code}", self._data, items.start))

    def byte_count(self, number: int) -> int:
        return len(self._items(self._field(number), 1))

    def text(self, number: int) -> str:
        return self._text(self._field(number))

    def texts(self, number: int) -> list[str]:
        return [self._text(item) for item in self._items(self._field(number), 4)]

    def table(self, number: int, *deeper: int) -> Table | None:
        field = self._field(number)
        found = None if field is None else Table(self._data, field, self._allowance)
        return found.table(*deeper) if found and deeper else found

    def tables(self, number: int) -> list[Table]:
        return [Table(self._data, item, self._allowance) for item in self._items(self._field(number), 4)]

    def _field(self, number: int) -> int | None:
        slot = 4 + 2 * number
        present = slot < read_number(self._data, self._vtable, "H")
        offset = read_number(self._data, self._vtable + slot, "H") if present else 0
        return self._start + offset if offset else None

    def _follow(self, pointer: int) -> int:
        return pointer + read_number(self._data, pointer, "I")

    def _items(self, pointer: int | None, size: int) -> range:
        """Where each element of a vector starts."""
        if pointer is None:
            return range(0)
        first = self._follow(pointer) + 4
        end = first + size * read_number(self._data, first - 4, "I")
        if end > len(self._data):
            raise Malformed("it is cut short or damaged")
        self._allowance.spend(end - first)
        return range(first, end, size)

    def _text(self, pointer: int | None) -> str:
        span = self._items(pointer, 1)
        return bytes(self._data[span.start : span.stop]).decode(errors="replace")

"""Text in columns. rich's own tables take a millisecond for each row, and a run can have thousands of results."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, starmap, zip_longest
from operator import le

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.segment import Segment
from rich.text import Text

Cell = str | Text
_GAP = 2
_NARROWEST = 4
_LATIN = re.compile(r"[ -~¡-¬®-ÿ]*")  # Each of these characters takes one cell.


@dataclass(frozen=True)
class Column:
    header: str = ""
    is_numeric: bool = False
    wraps: bool = True
    style: str = ""


@dataclass(frozen=True)
class Columns:
    """Where the rows are too wide for the console, the widest columns wrap. No text is ever cut off."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> list[Segment]:
        headers = [Text(column.header, "bold") for column in self.columns if column.header]
        rows = [headers, *self.rows] if headers else self.rows
        if not console.color_system and (text := self._padded(rows, options)):
            return [Segment(text)]
        sizes = [list(map(_width_of, row)) for row in rows]
        widths = self._fitted(list(map(max, zip(*sizes, strict=True))), options.max_width)
        segments: list[Segment] = []
        for row, size in zip(rows, sizes, strict=True):
            if all(map(le, size, widths)) and "".join(map(str, row)).isprintable():
                segments += self._line(console, row, size, widths)
            else:
                wrapped = map(partial(_wrap, console), row, widths)
                for line in zip_longest(*wrapped, fillvalue=""):
                    segments += self._line(console, line, list(map(_width_of, line)), widths)
            if row is headers:
                segments.append(Segment(_rule(widths, options) + "\n"))
        return segments

    def _padded(self, rows: Sequence[Sequence[Cell]], options: ConsoleOptions) -> str | None:
        """The quick way, for plain text that needs no wrapping, as most does in a log or a pipe."""
        texts = [tuple(map(str, row)) for row in rows]
        widths = [max(map(len, cells)) for cells in zip(*texts, strict=True)]
        if not texts or _span(widths) > options.max_width or not _LATIN.fullmatch("".join(chain(*texts))):
            return None
        sides = [">" if column.is_numeric else "<" for column in self.columns]
        template = (" " * _GAP).join(map("{{:{}{}}}".format, sides, widths))
        lines = [line.rstrip(" ") for line in starmap(template.format, texts)]
        if len(rows) > len(self.rows):
            lines.insert(1, _rule(widths, options))
        return "\n".join(lines) + "\n"

    def _fitted(self, natural: list[int], room: int) -> list[int]:
        widths = [min(width, room) for width in natural]
        wrapping = [index for index, column in enumerate(self.columns) if column.wraps]
        for _ in range(_span(widths) - room):
            widest = max(wrapping, key=widths.__getitem__, default=None)
            if widest is None or widths[widest] <= _NARROWEST:
                break
            widths[widest] -= 1
        return widths

    def _line(self, console: Console, cells: Sequence[Cell], sizes: list[int], widths: list[int]) -> list[Segment]:
        """Text with no style is gathered into as few segments as possible, since rich pays for each."""
        segments = []
        gathered = ""
        for cell, column, size, width in zip(cells, self.columns, sizes, widths, strict=True):
            padding = " " * (width - size)
            gathered += padding if column.is_numeric else ""
            if console.color_system and (column.style or isinstance(cell, Text)):
                segments += [Segment(gathered), *_styled(console, cell, column.style)]
                gathered = ""
            else:
                gathered += str(cell)
            gathered += " " * _GAP + ("" if column.is_numeric else padding)
        return [*segments, Segment(gathered.rstrip(" ") + "\n")]


def _span(widths: list[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _rule(widths: list[int], options: ConsoleOptions) -> str:
    return ("-" if options.ascii_only else "─") * _span(widths)


def _styled(console: Console, cell: Cell, style: str) -> Iterable[Segment]:
    if isinstance(cell, str):
        return [Segment(cell, console.get_style(style))]
    return Segment.apply_style(cell.render(console), console.get_style(cell.style or "none"))


def _width_of(cell: Cell) -> int:
    text = str(cell)
    if not text.isprintable():
        return max(map(cell_len, text.expandtabs().split("\n")))
    return len(text) if text.isascii() else cell_len(text)


def _wrap(console: Console, cell: Cell, width: int) -> Sequence[Cell]:
    if str(cell).isprintable() and _width_of(cell) <= width:
        return [cell]
    if isinstance(cell, Text):
        return list(cell.wrap(console, width, overflow="fold"))
    return [line.plain for line in Text(cell).wrap(console, width, overflow="fold")]

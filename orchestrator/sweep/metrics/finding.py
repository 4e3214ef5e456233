"""Finding one number in what a program wrote."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

LARGEST = 1e100  # The statistics square a number, which must not overflow.

_ABSENT = object()
_SPACE = re.compile(r"\s*")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# A lone comma, as in 1,250, is a decimal point in many locales, so it is not taken for a separator.
_GROUPED = re.compile(r"[-+]?\d{1,3}((,\d{3})+\.\d*|(,\d{3}){2,})")
_SHOWN_KEYS = 8


class NoNumber(Exception):
    """Its text says what was there instead."""


def in_text(text: str, regex: str) -> float | None:
    """The last match, in the lines as a terminal shows them."""
    shown = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    last = deque(re.finditer(regex, shown, re.MULTILINE), maxlen=1)
    return _number(last[0][last[0].re.groups] or "") if last else None


def in_json(text: str, path: str) -> float:
    """Of several documents, or of the items of one list, the last that has the path counts."""
    documents = _documents(text)
    if not documents:
        raise NoNumber("the file is empty")
    if len(documents) == 1 and isinstance(documents[0], int | float):
        return _number(documents[0])
    records = documents[0] if len(documents) == 1 and isinstance(documents[0], list) else documents
    steps = re.sub(r"\[(-?\d+)\]", r".\1", path).removeprefix("$.").lstrip(".").split(".")
    for root in (records, *reversed(records)):
        if (found := _follow(root, steps)) is not _ABSENT:
            return _number(found)
    raise NoNumber(f"there is no '{path}'{_keys_near(records[-1] if records else None, steps)}")


def _documents(text: str) -> list[Any]:
    """A line that was cut short is an error, or an earlier line would pass for the last."""
    decoder = json.JSONDecoder(parse_int=float)
    documents = []
    end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        try:
            document, end = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise NoNumber(f"line {error.lineno} is not JSON: {error.msg}") from None
        except RecursionError:
            raise NoNumber("the JSON is nested too deeply") from None
        documents.append(document)
    return documents


def _follow(value: Any, steps: Sequence[str]) -> Any:
    if not steps:
        return value
    if isinstance(value, list):
        with suppress(ValueError, IndexError):
            return _follow(value[int(steps[0])], steps[1:])
    elif isinstance(value, dict):
        for count in range(1, len(steps) + 1):  # A key may have dots in it.
            key = ".".join(steps[:count])
            if key in value and (found := _follow(value[key], steps[count:])) is not _ABSENT:
                return found
    return _ABSENT


def _keys_near(record: Any, steps: Sequence[str]) -> str:
    """Names the keys of the deepest object that the path reaches, with the most similar first."""
    for depth in reversed(range(len(steps))):
        if isinstance(reached := _follow(record, steps[:depth]), dict) and reached:
            keys = get_close_matches(steps[-1][:80], [key[:80] for key in reached], _SHOWN_KEYS, cutoff=0)
            return f" (the nearest keys are {', '.join(keys)})"
    return ""


def _number(found: Any) -> float:
    value = found
    if isinstance(found, str):
        text = found.strip().rstrip(".,")  # A pattern such as [0-9.]+ also takes the end of a sentence.
        with suppress(ValueError):
            value = float(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    if not isinstance(value, float):
        raise NoNumber(f"{json.dumps(found, ensure_ascii=False)[:60]} is not a number")
    if not abs(value) < LARGEST:
        raise NoNumber(f"{value} is not a finite number below {LARGEST}")
    return value

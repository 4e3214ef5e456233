"""YAML as plain values that remember which line each came from."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from orchestrator.errors import InputError, raise_all
from orchestrator.spec.syntax import check_size, readings_of
from orchestrator.spec.text import read_text

SCRATCH_PREFIX = "x-"  # Top-level keys with this prefix only hold anchors, as in a Compose file.
MAX_BYTES = 2 << 20

# A YAML file, or a mapping with the same keys, whose relative paths start from the current folder.
Source = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Place:
    """A line of a file, or a source without lines, such as the command line."""

    source: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source


class Map(dict[str, Any]):
    """A mapping that knows where it and each of its keys were written."""

    def __init__(self, place: Place, values: Mapping[str, Any] | None = None) -> None:
        super().__init__(values or {})
        self.place = place
        self.places: dict[str | int, Place] = dict(getattr(values, "places", {}))

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place

    def over(self, base: Map) -> Map:
        """A copy that takes from `base` the keys that it lacks."""
        merged = Map(self.place, {**base, **self})
        merged.places = {**base.places, **self.places}
        return merged

    def section(self, key: str) -> Map:
        """The mapping under `key`. An absent or empty section is an empty mapping."""
        value, place = self.get(key), self.where(key)
        if value is None:
            return Map(place)
        if not isinstance(value, dict):
            raise InputError(
                f"{place}: '{key}' must be a mapping", f"Write 'name: value' lines, indented under '{key}:'."
            )
        return Map(place, value)

    def where(self, *path: str | int) -> Place:
        """The place of the deepest part of `path` that was written."""
        place = self.place
        value = self
        for step in path:
            if step in getattr(value, "places", ()):
                place = value.places[step]
                value = value[step]  # type: ignore[index]
        return place


class Seq(list[Any]):
    """A list that knows where each of its items was written."""

    places: dict[int, Place]


def load_yaml(path: Path) -> Map:
    readings, ambiguity = readings_of(read_text(path, MAX_BYTES), path)
    builders = [_Builder(str(path)) for _ in readings]
    document, *others = (root and builder.build(root, 0) for builder, root in zip(builders, readings, strict=True))
    if ambiguity and any(other != document for other in others):
        raise ambiguity
    raise_all(builders[0].errors)
    if not isinstance(document, Map):
        problem = "is empty" if document is None else "is not a YAML mapping"
        raise InputError(
            f"{path}:1: the file {problem}", "Start an inventory with 'devices:', a playbook with 'jobs:'."
        )
    return _without_scratch(document)


def from_mapping(mapping: Mapping[str, Any], name: str) -> Map:
    """A document that a program built. Its paths, tuples, ranges and arrays become what YAML would have given."""
    try:
        values = json.loads(json.dumps(mapping, default=_plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: {error}", "Use only text, numbers, paths, lists and mappings.") from error
    return _without_scratch(Map(Place(name), values))


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a value of type {type(value).__name__} is not accepted")


def _without_scratch(document: Map) -> Map:
    for key in [key for key in document if key.startswith(SCRATCH_PREFIX)]:
        del document[key]
    return document


def scalar(text: str) -> bool | int | float | str:
    """A number or boolean, but only if it prints back as the same text: `0123`, `1e5` and `no` stay text."""
    if text in ("true", "false"):
        return text == "true"
    for kind in (int, float):
        try:
            number = kind(text)
            if str(number) == text and math.isfinite(number):
                return number
        except (ValueError, OverflowError):
            continue
    return text


def _text(node: ScalarNode) -> str:
    """JSON writes a rare character as two escapes, which YAML leaves apart."""
    text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _entries(node: MappingNode) -> list[tuple[Node, Node]]:
    """YAML reads `{shape: 1,3,8}` as three keys, two of them bare numbers. They are put back in the value."""
    entries: list[tuple[Node, Node]] = []
    for key, item in node.value:
        is_bare_number = node.flow_style and str(key.value).isdecimal() and item.value == "" and not item.style
        if is_bare_number and entries and isinstance((last := entries[-1][1]), ScalarNode):
            joined = ScalarNode("tag:yaml.org,2002:str", f"{last.value},{key.value}", last.start_mark)
            entries[-1] = (entries[-1][0], joined)
        else:
            entries.append((key, item))
    return entries


class _Builder:
    """Turns YAML nodes into values, expanding aliases and merge keys within the limits."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.count = 0
        self.errors: list[InputError] = []

    def place(self, node: Node) -> Place:
        return Place(self.source, node.start_mark.line + 1)

    def build(self, node: Node, depth: int) -> Any:
        self.count += 1
        check_size(self.place(node), depth, self.count, "Look for aliases that repeat or contain each other.")
        if isinstance(node, MappingNode):
            return self.mapping(node, depth)
        if isinstance(node, SequenceNode):
            items = Seq(self.build(item, depth + 1) for item in node.value)
            items.places = {index: self.place(item) for index, item in enumerate(node.value)}
            return items
        if str(node.tag).endswith(":null"):
            return None
        assert isinstance(node, ScalarNode)
        return _text(node) if node.style or str(node.tag).endswith(":str") else scalar(node.value)

    def mapping(self, node: MappingNode, depth: int) -> Map:
        own = Map(self.place(node))
        bases = []
        for key, item in _entries(node):
            place = self.place(key)
            value = self.build(item, depth + 1)
            if not isinstance(key, ScalarNode):
                self.errors.append(
                    InputError(f"{place}: a key must be plain text", "Quote a value that starts with '{'.")
                )
            elif str(key.tag).endswith(":merge"):
                bases += value if isinstance(value, list) else [value]
            elif (name := _text(key)) in own:
                problem = f"duplicate name '{name}', first used on line {own.places[name].line}"
                self.errors.append(InputError(f"{place}: {problem}", "Rename or remove one of them."))
            else:
                own.put(name, value, place)
        for base in bases:
            if isinstance(base, Map):
                own = own.over(base)
            else:
                self.errors.append(InputError(f"{own.place}: '<<' can only merge a mapping", "Check the alias."))
        return own

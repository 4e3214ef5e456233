"""The graph in a `.param` file, and how arrays fit its inputs. The host reads it too, so it needs no package."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

MAGIC = "7767517"
# An Input layer gives its sizes under these keys: channels, depth, height and width.
SIZE_KEYS = {1: (0,), 2: (1, 0), 3: (2, 1, 0), 4: (2, 11, 1, 0)}
_IMAGE_RANK = 3


@dataclass(frozen=True)
class Layer:
    type: str
    bottoms: list[str]
    tops: list[str]
    settings: dict[str, str]

    def number(self, key: int, default: int = 0) -> int:
        value = self.settings.get(str(key), "")
        return int(value) if re.fullmatch(r"-?[0-9]{1,10}", value) else default


@dataclass(frozen=True)
class Graph:
    layers: list[Layer]

    @property
    def inputs(self) -> list[str]:
        return _in_order([blob for layer in self.layers if layer.type == "Input" for blob in layer.tops], "in")

    @property
    def outputs(self) -> list[str]:
        used = {blob for layer in self.layers for blob in layer.bottoms} | set(self.inputs)
        return _in_order([blob for layer in self.layers for blob in layer.tops if blob not in used], "out")

    def declared_shape(self, blob: str) -> tuple[int, ...]:
        """It has no batch axis, and is empty if the file gives none. ncnn itself takes any other shape too."""
        layer = next(layer for layer in self.layers if blob in layer.tops)
        shapes = (tuple(map(layer.number, keys)) for keys in reversed(SIZE_KEYS.values()))
        return next((shape for shape in shapes if min(shape) > 0), ())

    def readers_of(self, blob: str) -> list[Layer]:
        """The layers that compute from a blob. A Split only hands it on."""
        blobs = {blob}
        readers = []
        for layer in self.layers:
            if blobs.isdisjoint(layer.bottoms):
                continue
            if layer.type == "Split":
                blobs.update(layer.tops)
            else:
                readers.append(layer)
        return readers

    def batch_axis(self, blob: str, shape: Sequence[int], known: Mapping[str, int]) -> int | None:
        """ncnn keeps the batch apart from a tensor's axes. `known` holds the axes that pnnx took for it."""
        declared = self.declared_shape(blob)
        if blob in known:
            return known[blob]
        if len(shape) <= (len(declared) or _IMAGE_RANK):
            return None
        return next((axis for axis in range(len(shape)) if (*shape[:axis], *shape[axis + 1 :]) == declared), 0)


def read_graph(path: Path) -> Graph:
    """Raises `ValueError` with what is wrong."""
    lines = [words for line in path.read_bytes().splitlines() if (words := line.decode(errors="replace").split())]
    if len(lines) < 2 or lines[0] != [MAGIC]:
        raise ValueError(f"it does not start with {MAGIC} and the count of its layers")
    count = _count(lines[1][0])
    if len(lines) - 2 < count:
        raise ValueError(f"it lists {len(lines) - 2} of its {count} layers")
    return Graph([_layer(words) for words in lines[2 : 2 + count]])


def _layer(words: list[str]) -> Layer:
    if len(words) >= 4:
        middle = 4 + _count(words[2])
        end = middle + _count(words[3])
        if len(words) >= end:
            return Layer(words[0], words[4:middle], words[middle:end], dict(map(_setting, words[end:])))
    raise ValueError(f"the line of a {words[0][:40]} layer is cut short")


def _setting(word: str) -> tuple[str, str]:
    key, _, value = word.partition("=")
    return key, value


def _count(word: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", word):
        raise ValueError(f"it has '{word[:40]}' where a count belongs")
    return int(word)


def _in_order(blobs: list[str], prefix: str) -> list[str]:
    """pnnx numbers a model's ends in the source's order, which need not be the order of the layers."""
    numbered = [f"{prefix}{index}" for index in range(len(blobs))]
    return numbered if set(numbered) == set(blobs) else blobs

"""A model as a TensorFlow function, which is what LiteRT's converter takes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Traced:
    function: Any
    input_names: list[str]
    output_names: list[str]
    # These tensors are the source's, transposed by the axes given. Each is known by its name.
    input_axes: dict[str, list[int]] = field(default_factory=dict)
    output_axes: dict[str, list[int]] = field(default_factory=dict)

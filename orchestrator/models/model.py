"""What orch knows of a model, whatever its format."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SEQUENCE_OR_MAP = "sequence or map"  # This is the `dtype` of an input or output that is no plain tensor.


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. A dimension that is a name or `None` is dynamic; `None` for the rest means unknown."""

    name: str
    dtype: str | None = None
    shape: tuple[int | str | None, ...] | None = None
    default_shape: tuple[int, ...] | None = None  # The file itself names this choice for its dynamic dimensions.


@dataclass(frozen=True)
class Model:
    format: str
    path: Path
    files: dict[str, Path]  # All that a runtime needs, by path from the model's folder, with the main file first.
    inputs: list[TensorInfo] | None = None  # It is None if the format does not tell.
    outputs: list[TensorInfo] | None = None
    operators: Counter[str] = field(default_factory=Counter)
    parameters: int | None = None
    quantized: bool | None = None
    details: dict[str, Any] = field(default_factory=dict)
    loading: dict[str, Any] = field(default_factory=dict)  # Its framework loaded it with these options.
    needs_given_shapes: bool = False  # Not even its own framework can tell what its inputs are.
    foreign_hardware: tuple[str, ...] = ()  # It was compiled for these, so the host's CPU cannot run it.
    # The step that made it transposed these outputs by the axes given. Each is known by its name.
    output_axes: dict[str, list[int]] = field(default_factory=dict)
    # These outputs list detections or best scores, in an order that rounding can change.
    selections: tuple[int, ...] = ()
    # The values of these inputs decide shapes or branches. It is None if the format's graph cannot be followed.
    controls: frozenset[str] | None = None
